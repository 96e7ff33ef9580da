"""Standing plans: an admin writes one with blanks, and the harness fills them as a run starts."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from agents import access, audit, limits
from agents.actors import Actor
from agents.db import locks
from agents.errors import Conflict, Invalid, TooLarge
from agents.gate.plan import Rules, check_rules
from agents.identity.tenants import checked_name
from agents.models import Agent, Role, StandingPlan, Tool
from agents.plans.declaring import plan_denial
from agents.tools import registry
from agents.tools.definitions import check_tool_name


def live(tenant_id: str) -> QuerySet[StandingPlan]:
    unexpired = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
    return StandingPlan.objects.filter(unexpired, tenant_id=tenant_id, retired_at=None)


def draft(
    actor: Actor, tool: Tool, rules: Rules, uses: int, agent: str | None, *, dormant: bool = False
) -> StandingPlan:
    """Return an unsaved plan. Refuses one that could allow no call, or names an unknown agent."""
    if not dormant and (denial := plan_denial(tool, rules, blanks=True)):
        raise Invalid(denial.reason, code=denial.rule)
    holder = access.in_tenant(Agent, actor).filter(name=agent).first() if agent else None
    if agent and not holder:
        raise Invalid(f"There is no agent {agent!r}.")
    return StandingPlan(
        tenant_id=actor.tenant_id, tool=tool.name, agent=holder, arguments=rules, uses=uses
    )


@transaction.atomic
def create(
    *,
    actor: Actor,
    name: str,
    tool: str,
    arguments: dict[str, Any],
    uses: int = 1,
    agent: str | None = None,
    expires_at: datetime | None = None,
    dormant: bool = False,
) -> StandingPlan:
    """Create a standing plan. `agent` limits it to one agent. `uses` count per conversation.

    A plan that its tool's label rules out is refused, unless it is meant to be `dormant`.
    """
    actor.require(Role.ADMIN)
    name = checked_name(name)
    check_tool_name(tool)
    check_rules(arguments, blanks=True)
    if not 1 <= uses <= limits.PLAN_USES:
        raise Invalid(f"A plan has 1 to {limits.PLAN_USES} uses.")
    if expires_at and expires_at <= timezone.now():
        raise Invalid("The plan's expiry is in the past.")
    found = registry.tool_named(actor.tenant_id, tool)
    if not found.label_version:
        raise Invalid(f"Label {tool} before you give it a standing plan.", code="unlabelled")
    plan = draft(actor, found, arguments, uses, agent, dormant=dormant)
    locks.exclusive(f"plans:{actor.tenant_id}")
    kept = access.in_tenant(StandingPlan, actor).filter(retired_at=None)
    if kept.filter(name=name).exists():
        raise Conflict(f"A standing plan is already named {name}. Retire that one first.")
    if live(actor.tenant_id).count() >= limits.STANDING_PLANS:
        raise TooLarge(f"A tenant has at most {limits.STANDING_PLANS} standing plans.")
    plan.name, plan.author, plan.expires_at = name, actor.name, expires_at
    plan.save(force_insert=True)
    audit.record(actor, "plan.created", plan.id, name=name, tool=tool, uses=uses)
    return plan


@transaction.atomic
def retire(*, actor: Actor, plan: StandingPlan) -> None:
    """End a plan at once. A call that the plan allowed, if not yet sent, goes to review."""
    actor.require(Role.ADMIN, Role.SECURITY)
    if StandingPlan.objects.filter(id=plan.id, retired_at=None).update(retired_at=timezone.now()):
        audit.record(actor, "plan.retired", plan.id, name=plan.name)
