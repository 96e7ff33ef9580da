"""Calls with the same tool, arguments and content. Each is still decided by itself."""

from collections.abc import Sequence

from django.db.models import Count

from agents import access
from agents.actors import Actor
from agents.models import Call
from agents.states import State

_LISTED = 5


def together(calls: Sequence[Call]) -> list[Call]:
    """Reorder the calls so that each duplicate follows the first call that it repeats."""
    kinds: dict[str, list[Call]] = {}
    for call in calls:
        kinds.setdefault(call.digest or call.id, []).append(call)  # an erased call has no digest
    return [call for kind in kinds.values() for call in kind]


def queued_counts(actor: Actor, calls: Sequence[Call]) -> dict[str, int]:
    """Count the queued calls that have each of these calls' digests, across all pages."""
    digests = {call.digest for call in calls if call.state == State.QUEUED}
    same = access.calls(actor).filter(approvals_needed__gt=0, digest__in=digests)
    return dict(same.filter(state=State.QUEUED).values_list("digest").annotate(n=Count("*")))


def for_card(actor: Actor, call: Call) -> dict[str, object]:
    """List a call's duplicates, finished ones too: approving a sent mail would send it twice."""
    same = access.calls(actor).filter(approvals_needed__gt=0, digest=call.digest)
    others = same.exclude(id=call.id).exclude(digest="")
    # Order by time: with an order by id, PostgreSQL may scan every call to find a few.
    newest = others.select_related("run__agent", "run__user").order_by("-created_at", "-id")
    listed = list(newest[:_LISTED])
    gone_ahead = (State.APPROVED, State.DISPATCHED, State.SUCCEEDED, State.UNKNOWN)
    return {
        "duplicates": listed,
        "more_duplicates": others.count() - len(listed),
        "duplicate_approved": others.filter(state__in=gone_ahead).exists(),
    }
