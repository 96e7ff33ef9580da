"""The calls that a page of insights is about, and what became of each."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from agents import limits
from agents.actors import Actor
from agents.insights.replay.history import calls_since
from agents.insights.replay.simulation import BLOCKS
from agents.models import STAFF_ROLES, Call

State = Call.State

REVIEWED = Q(approvals_needed__gt=0)  # it was queued, whatever its decision has become since
BLOCKED = Q(decision="deny", rule__in=BLOCKS, approvals_needed=0)
STOPPED = REVIEWED | BLOCKED
OBSERVED = Q(rule="observe_mode")
DECIDED = REVIEWED & Q(reviewed_at__isnull=False)
REJECTED = Q(state=State.REJECTED)
APPROVED = DECIDED & ~REJECTED & Q(edited=False)
EDITED = DECIDED & ~REJECTED & Q(edited=True)


@dataclass(frozen=True)
class Scope:
    calls: QuerySet[Call]
    since: datetime
    until: datetime
    cut: bool  # the period has more calls than are counted


def scope_of(actor: Actor, *, days: int, agent: str = "", tool: str = "") -> Scope:
    actor.require(*STAFF_ROLES)
    until = timezone.now()
    since = until - timedelta(days=days)
    calls = calls_since(actor.tenant_id, since)
    if agent:
        calls = calls.filter(run__agent__name=agent)
    if tool:
        calls = calls.filter(tool=tool)
    newest = calls.order_by("-id").values_list("id", "created_at")
    for id, moment in newest[limits.INSIGHT_CALLS : limits.INSIGHT_CALLS + 1]:
        return Scope(calls.filter(id__gt=id), moment, until, cut=True)
    return Scope(calls, since, until, cut=False)
