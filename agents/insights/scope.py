"""The calls that a page of insights is about."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from agents import limits
from agents.actors import Actor
from agents.insights.replay.history import calls_since
from agents.models import STAFF_ROLES, Call


@dataclass(frozen=True)
class Scope:
    calls: QuerySet[Call]
    since: datetime
    until: datetime
    cut: bool  # the period had too many calls, so `since` was moved later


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
