"""Creating, changing and deleting groups of reviewers."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents import access, audit, limits, states
from agents.actors import Actor
from agents.calls import locking, requirements, routing
from agents.db import locks
from agents.errors import Conflict, Invalid
from agents.identity.members import lock as lock_members
from agents.identity.tenants import checked_name
from agents.models import Call, Member, Reservation, ReviewGroup, Role, Route, Seat
from agents.states import State
from agents.tools import registry
from agents.tools.definitions import check_tool_name

_UNSETTLED = (*states.WAITING, State.UNKNOWN)
REROUTABLE = (State.QUEUED, State.HELD, State.UNKNOWN)


def groups(actor: Actor) -> QuerySet[ReviewGroup]:
    return access.in_tenant(ReviewGroup, actor).filter(deleted_at=None).order_by("name")


@transaction.atomic
def save_group(
    *,
    actor: Actor,
    name: str,
    members: Collection[str],
    tools: Collection[str],
    group: ReviewGroup | None = None,
) -> ReviewGroup:
    """Create or replace a group, and move its new tools' waiting calls to it. `members` are ids."""
    actor.require(Role.ADMIN)
    name, members, tools = checked_name(name), sorted(set(members)), sorted(set(tools))
    locks.exclusive(actor.tenant_id)  # no call is being queued or decided meanwhile
    locks.exclusive(f"groups:{actor.tenant_id}")
    created = group is None
    group = access.one(groups(actor), group.id) if group else ReviewGroup(tenant_id=actor.tenant_id)
    if not created and name != group.name:
        _require_unnamed(actor, group, "rename")
    others = groups(actor).exclude(id=group.id)
    if others.filter(name=name).exists():
        raise Conflict(f"There is already a group named {name}.")
    if others.count() >= limits.REVIEW_GROUPS:
        raise Invalid(f"A tenant has at most {limits.REVIEW_GROUPS} groups.")
    lock_members(actor.tenant_id)
    people = list(access.in_tenant(Member, actor).filter(id__in=members))
    if len(people) != len(members):
        raise Invalid("A group's members must be people of this tenant.")
    for person in people:
        if Role.REVIEWER not in person.roles:
            raise Invalid(f"{person.name} is not a reviewer, and so cannot be in a group.")
    for tool in tools:
        check_tool_name(tool)
    if taken := Route.objects.filter(group__in=others, tool__in=tools).first():
        raise Conflict(f"{taken.tool} already goes to {taken.group.name}. A tool has one group.")
    group.name = name
    group.save()
    routed = set(group.routes.values_list("tool", flat=True))
    added = access.in_tenant(Call, actor).filter(tool__in=set(tools) - routed)
    _hand_over(actor, added.exclude(group=group).exclude(routing.BY_RULES), group.id)
    group.seats.all().delete()
    group.routes.all().delete()
    Seat.objects.bulk_create(Seat(group=group, member_id=id) for id in members)
    Route.objects.bulk_create(
        Route(tenant_id=actor.tenant_id, group=group, tool=tool) for tool in tools
    )
    _take_turns(access.in_tenant(Call, actor).filter(tool__in=routed.union(tools)))
    action = "group.created" if created else "group.changed"
    audit.record(actor, action, group.id, name=name, members=members, tools=tools)
    return group


@transaction.atomic
def delete_group(*, actor: Actor, group: ReviewGroup, successor: ReviewGroup | None) -> int:
    """Hand the group's tools and waiting calls to `successor`, or to all. Count those calls."""
    actor.require(Role.ADMIN)
    locks.exclusive(actor.tenant_id)  # no call is being queued or decided meanwhile
    locks.exclusive(f"groups:{actor.tenant_id}")
    group = access.one(groups(actor), group.id)
    _require_unnamed(actor, group, "delete")
    others = groups(actor).exclude(id=group.id)
    successor_id = access.one(others, successor.id).id if successor else None
    moved = _hand_over(actor, access.in_tenant(Call, actor).filter(group=group), successor_id)
    if successor_id:
        group.routes.update(group=successor_id)
    for rows in (group.routes, group.seats, group.channels):
        rows.all().delete()
    group.deleted_at = timezone.now()
    group.save()
    _take_turns(access.in_tenant(Call, actor).filter(group=successor_id))
    audit.record(actor, "group.deleted", group.id, name=group.name, successor=successor_id)
    return moved


@transaction.atomic
def reroute(*, actor: Actor, call: Call, group: ReviewGroup | None) -> None:
    """Hand one waiting call to another group, or to all reviewers."""
    actor.require(Role.ADMIN)
    call = locking.lock(call)
    if call.state not in REROUTABLE:
        raise states.wrong_state(call)
    if routing.follows_rules(call):
        raise Conflict(
            "The tool's label says which group decides this call. Add reviewers to that group, "
            "or change the label.",
            code="group_in_label",
        )
    call.group = access.one(groups(actor), group.id) if group else None
    call.save(update_fields=["group"])
    Reservation.objects.filter(call=call).delete()
    audit.record(actor, "call.rerouted", call.id, group=call.group_id)


def _require_unnamed(actor: Actor, group: ReviewGroup, action: str) -> None:
    for tool, label in registry.current_labels(actor).items():
        if group.name in registry.groups_in(label):
            raise Conflict(
                f"The label of {tool} names {group.name}. Change it before you {action} the group.",
                code="group_in_label",
            )


def _take_turns(calls: QuerySet[Call]) -> None:
    """Put each of the calls that rules route in the queue of a group that it now needs."""
    for call in calls.filter(routing.BY_RULES).exclude(state=State.APPROVED):
        call.group = next(iter(requirements.awaited(call) or routing.deciders(call)), None)
        call.save(update_fields=["group"])


def _hand_over(actor: Actor, calls: QuerySet[Call], group_id: str | None) -> int:
    """Give those of the calls that still wait to a group, and count them."""
    waiting = calls.filter(state__in=_UNSETTLED)
    audit.record_each(actor, "call.rerouted", waiting, group=group_id)
    Reservation.objects.filter(call__in=waiting).delete()
    return waiting.update(group=group_id)
