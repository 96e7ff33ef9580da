"""Who may decide a call: its user, or which reviewers.

Among staff, a call goes to its tool's group, unless an argument rule or a budget names another.
Then each group that is named must approve, and so must the tool's own if some requirement names
none. They may vote in any order, and `Call.group` is the one in whose queue the call shows.
"""

from django.db.models import Count, Q, QuerySet

from agents import access, states
from agents.actors import Actor
from agents.calls.outlook import Outlook
from agents.errors import Forbidden
from agents.gate import approvers
from agents.gate.decision import Requirement
from agents.models import Call, ReviewGroup, Seat
from agents.tools import registry

BY_RULES = Q(state__in=states.WAITING, review_rules__contains="@")  # `follows_rules`, as a filter


def place(call: Call, requirements: list[str], outlook: Outlook) -> None:
    """Give a call that is about to be saved as queued its requirements, group and place in order.

    A call that returns to the queue keeps its group, to which an admin may have handed it.
    """
    group_id, call.flagged = outlook.group_id, outlook.flagged
    if _names_groups(call):
        call.group_id = group_id
    elif not call.review_rules:
        call.group_id = call.group_id or group_id
    call.review_rules = requirements
    if _names_groups(call):
        call.group = next(iter(_by_rules(call)), None)


def mine(actor: Actor) -> Q:
    """Return a filter for the calls that have no group, or one that the actor belongs to."""
    return Q(group=None) | Q(group__in=Seat.objects.filter(member_id=actor.id).values("group"))


def follows_rules(call: Call) -> bool:
    """Return whether the call waits, and a requirement says who must approve it."""
    return call.state in states.WAITING and _names_groups(call)


def deciders(call: Call) -> list[ReviewGroup]:
    """Return the groups that decide a call. With none, any reviewer does."""
    if follows_rules(call):
        return _by_rules(call)
    return [group] if (group := call.deciding_group()) else []


def admits(actor: Actor, call: Call) -> bool:
    if actor.is_user:
        return call.run.user_id == actor.id and call.approver in (approvers.USER, approvers.EITHER)
    if call.approver == approvers.USER:
        return False
    groups = deciders(call)
    return not groups or Seat.objects.filter(group__in=groups, member_id=actor.id).exists()


def require_seat(actor: Actor, call: Call) -> None:
    if admits(actor, call):
        return
    if actor.is_user:
        raise Forbidden("Only staff can approve this call.", code="needs_staff")
    if call.approver == approvers.USER:
        raise access.users_call(call)
    *others, last = (group.name for group in deciders(call))
    who = f"groups {', '.join(others)} and {last} decide" if others else f"group {last} decides"
    raise Forbidden(f"Only the {who} this call.", code="other_group")


def _names_groups(call: Call) -> bool:
    return any(Requirement.parse(each).group for each in call.review_rules)


def _by_rules(call: Call) -> list[ReviewGroup]:
    """Return the groups that the requirements name, and then the tool's own if it is needed.

    The tool's own also takes the place of a group that the label has ceased to name.
    """
    asked = {Requirement.parse(each).group for each in call.review_rules}
    names = asked & registry.groups_in(registry.tool_named(call.tenant_id, call.tool).label)
    named = registry.groups_named(Actor.system(call.tenant_id), names)
    own = ReviewGroup.objects.filter(tenant_id=call.tenant_id, routes__tool=call.tool)
    return [
        *map(named.__getitem__, sorted(names)),
        *(own.exclude(name__in=names) if asked - names else ()),
    ]


def reviewers_by_group(tenant_id: str) -> dict[str, int]:
    groups = ReviewGroup.objects.filter(tenant_id=tenant_id).values_list("id")
    return dict(groups.annotate(size=Count("seats")))


def stranded(calls: QuerySet[Call], tenant_id: str) -> QuerySet[Call]:
    """Return the calls whose group is too small to approve them. Nobody else may decide them."""
    short = Q(pk__in=[])
    for group, size in reviewers_by_group(tenant_id).items():
        short |= Q(group=group, approvals_needed__gt=size)
    return calls.filter(short)
