"""Which reviewers may decide a call."""

from typing import Any

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery

from agents.actors import Actor
from agents.db.compiled import compiled
from agents.detection import findings
from agents.errors import Forbidden
from agents.models import Call, ReviewGroup, Route, Run, Seat


def place(call: Call) -> None:
    """Give a call that is about to be saved as queued its group, and its place in the order.

    A call that returns to the queue keeps its group, to which an admin may have handed it.
    """
    recent = (call.log, call.position - findings.RECENT, call.position)
    [(group_id, call.flagged)] = _placement(call.run_id, call.tool, *recent)
    if not call.review_rules:
        call.group_id = call.group_id or group_id


@compiled
def _placement(run_id: str, tool: str, log: str, after: int, upto: int) -> QuerySet[Run, Any]:
    route = Route.objects.filter(tenant=OuterRef("tenant"), tool=tool).values("group")
    flagged = findings.any_between(log, after, upto)
    return Run.objects.filter(id=run_id).values_list(Subquery(route), flagged)


def mine(actor: Actor) -> Q:
    """Return a filter for the calls that have no group, or one that the actor belongs to."""
    return Q(group=None) | Q(group__in=Seat.objects.filter(member_id=actor.id).values("group"))


def admits(actor: Actor, call: Call) -> bool:
    group = call.deciding_group()
    return group is None or group.seats.filter(member_id=actor.id).exists()


def require_seat(actor: Actor, call: Call) -> None:
    if not admits(actor, call) and (group := call.deciding_group()):
        raise Forbidden(f"Only the group {group.name} decides this call.", code="other_group")


def reviewers_by_group(tenant_id: str) -> dict[str, int]:
    groups = ReviewGroup.objects.filter(tenant_id=tenant_id).values_list("id")
    return dict(groups.annotate(size=Count("seats")))


def stranded(calls: QuerySet[Call], tenant_id: str) -> QuerySet[Call]:
    """Return the calls whose group is too small to approve them. Nobody else may decide them."""
    short = Q(pk__in=[])
    for group, size in reviewers_by_group(tenant_id).items():
        short |= Q(group=group, approvals_needed__gt=size)
    return calls.filter(short)
