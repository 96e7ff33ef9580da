"""Calls with the same tool, arguments and content. Each has its own run, and its own verdict."""

from collections.abc import Sequence

from django.db.models import Count

from agents import access
from agents.actors import Actor
from agents.models import Call
from agents.states import State

_LISTED = 5


def together(calls: Sequence[Call]) -> list[Call]:
    """The same calls, each duplicate moved up under the first of its kind."""
    kinds: dict[str, list[Call]] = {}
    for call in calls:
        kinds.setdefault(call.digest or call.id, []).append(call)  # an erased call has no digest
    return [call for kind in kinds.values() for call in kind]


def queued_counts(actor: Actor, calls: Sequence[Call]) -> dict[str, int]:
    """By digest, and across all pages."""
    digests = {call.digest for call in calls if call.state == State.QUEUED}
    same = access.calls(actor).filter(approvals_needed__gt=0, digest__in=digests)
    return dict(same.filter(state=State.QUEUED).values_list("digest").annotate(n=Count("*")))


def for_card(actor: Actor, call: Call) -> dict[str, object]:
    """Those that are over too: approving what has just been sent would send it twice."""
    same = access.calls(actor).filter(approvals_needed__gt=0, digest=call.digest)
    others = same.exclude(id=call.id).exclude(digest="")
    # By time, as an order by id invites PostgreSQL to read every call in search of a few.
    newest = others.select_related("run__agent", "run__user").order_by("-created_at", "-id")
    listed = list(newest[:_LISTED])
    gone_ahead = (State.APPROVED, State.DISPATCHED, State.SUCCEEDED, State.UNKNOWN)
    return {
        "duplicates": listed,
        "more_duplicates": others.count() - len(listed),
        "duplicate_approved": others.filter(state__in=gone_ahead).exists(),
    }
