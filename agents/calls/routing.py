"""Which reviewers may decide a call."""

from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery

from agents.actors import Actor
from agents.db.compiled import compiled
from agents.detection import findings
from agents.errors import Forbidden
from agents.models import Call, ReviewGroup, Route, Run, Seat

State = Call.State
UNSTARTED = (State.QUEUED, State.APPROVED, State.HELD)


def place(call: Call) -> None:
    """Give a call that is about to be saved as queued its group, and its place in the order.

    A call that returns to the queue keeps its group, to which an admin may have handed it.
    """
    [(group_id, call.flagged)] = _placement(call.run_id, call.position, call.tool)
    if not call.review_rules:
        call.group_id = call.group_id or group_id


def group_of(call: Call) -> ReviewGroup | None:
    """The group that decides the call: its own, or else its tool's.

    A call that waits for a person and has no group is every reviewer's. An admin may have said so.
    """
    if call.group and not call.group.deleted_at:
        return call.group
    in_review = call.review_rules and call.state in UNSTARTED
    if not call.group and (in_review or call.state == State.UNKNOWN):
        return None
    return ReviewGroup.objects.filter(tenant_id=call.tenant_id, routes__tool=call.tool).first()


@compiled
def _placement(run_id: str, position: int, tool: str) -> QuerySet[Run, Any]:
    route = Route.objects.filter(tenant=OuterRef("tenant"), tool=tool).values("group")
    flagged = Exists(findings.behind(Call(run_id=run_id, position=position)))
    return Run.objects.filter(id=run_id).values_list(Subquery(route), flagged)


def mine(actor: Actor) -> Q:
    """The calls that no group keeps from this person."""
    return Q(group=None) | Q(group__in=Seat.objects.filter(member_id=actor.id).values("group"))


def admits(actor: Actor, call: Call) -> bool:
    group = group_of(call)
    return group is None or group.seats.filter(member_id=actor.id).exists()


def require_seat(actor: Actor, call: Call) -> None:
    if (group := group_of(call)) and not admits(actor, call):
        raise Forbidden(f"Only the group {group.name} decides this call.", code="other_group")


def reviewers_by_group(tenant_id: str) -> dict[str, int]:
    groups = ReviewGroup.objects.filter(tenant_id=tenant_id).values_list("id")
    return dict(groups.annotate(size=Count("seats")))


def stranded(calls: QuerySet[Call], tenant_id: str) -> QuerySet[Call]:
    """Those whose group is too small to approve them. They never fall to everyone by default."""
    short = Q(pk__in=[])
    for group, size in reviewers_by_group(tenant_id).items():
        short |= Q(group=group, approvals_needed__gt=size)
    return calls.filter(short)
