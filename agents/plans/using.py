"""Finding the plans that a run may use, and spending a use. The caller holds the run's lock.

Children and continuations draw on the same uses as the run they came from, so starting runs
gains no uses.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from django.db.models import (
    BooleanField,
    Exists,
    Expression,
    ExpressionWrapper,
    F,
    OuterRef,
    Q,
    QuerySet,
)
from django.utils import timezone

from agents.db.compiled import compiled
from agents.gate import plan as gate
from agents.gate.arguments import secret_names
from agents.gate.label import Label
from agents.masking.arguments import MASK
from agents.models import Member, Plan, Role, Route, Run, StandingPlan, Tool
from agents.runs.ancestry import ancestors


def usable(run: Run, tools: Mapping[str, Tool]) -> list[Plan]:
    """Return the run's plans for `tools` that are in force and have a use left."""
    return look_up(run, tools) if _with_plans(run.id, tools) else []


def look_up(run: Run, tools: Mapping[str, Tool]) -> list[Plan]:
    """Do what `usable` does, for a run that is known to meet `may_have_plans`."""
    if run.planner_id:
        return []
    plans = [*_declared_or_granted(run, tools), *_filled_standing(run, tools)]
    return [
        plan for plan in plans if plan.used < plan.uses and in_force(plan, tools[plan.tool], run)
    ]


def in_force(plan: Plan, tool: Tool, run: Run) -> bool:
    """Return whether the plan holds for a call by `run`, if it has a use for that call."""
    if tool.definition_changed or plan.definition_digest not in ("", tool.definition_digest):
        return False
    if plan.standing:
        return plan.standing.live
    if plan.revoked_at or not (plan.expires_at and plan.expires_at > timezone.now()):
        return False
    if not plan.grantor:
        return True
    unchanged = plan.label_version == tool.label_version
    return unchanged and (plan.grantor == run.user_id or _reviews(plan.grantor, tool))


def for_gate(plans: Sequence[Plan]) -> tuple[gate.Plan, ...]:
    return tuple(
        gate.Plan(
            plan.id,
            plan.arguments,
            written=plan.standing.arguments if plan.standing else {},
            granted=bool(plan.grantor),
        )
        for plan in plans
    )


def spend(plan: Plan) -> bool:
    """Take one use, if any is left. A filled-in standing plan is saved on its first use."""
    if plan._state.adding:
        plan.save(force_insert=True)
    return bool(Plan.objects.filter(id=plan.id, used__lt=F("uses")).update(used=F("used") + 1))


def values_of(run: Run) -> dict[str, Any]:
    """Return the `plan_values` that the harness gave when it started the run's conversation."""
    first = run if run.conversation == run.id else Run.objects.get(id=run.conversation)
    return dict(first.plan_values)


def shown(rules: gate.Rules, label: Label) -> dict[str, Any]:
    """Return the rules with secret arguments masked, for staff to see."""
    secret = secret_names(label)
    return {name: {"equals": MASK} if name in secret else rules[name] for name in rules}


def may_have_plans(tools: Collection[str]) -> Expression:
    """A condition on runs. Most have no plan, and so need no more queries than this."""
    standing = StandingPlan.objects.filter(tenant=OuterRef("tenant"), retired_at=None)
    declared = Plan.objects.filter(lock=OuterRef("lock"))
    has = Exists(declared) | Exists(standing.filter(tool__in=tools))
    return ExpressionWrapper(has, BooleanField())


@compiled
def _with_plans(run_id: str, tools: Collection[str]) -> QuerySet[Run, str]:
    return Run.objects.filter(may_have_plans(tools), id=run_id).values_list("id", flat=True)


def _reviews(member_id: str, tool: Tool) -> bool:
    """Return whether the member is a reviewer, and in the tool's group if it has one."""
    route = Route.objects.filter(tenant_id=tool.tenant_id, tool=tool.name)
    seated = ~Exists(route) | Exists(route.filter(group__seats__member=member_id))
    return Member.objects.filter(seated, id=member_id, roles__contains=Role.REVIEWER.value).exists()


def _declared_or_granted(run: Run, tools: Collection[str]) -> list[Plan]:
    """Return the unspent plans that the run or its ancestors declared, then its grants."""
    live = Plan.objects.filter(lock=run.lock, expires_at__gt=timezone.now(), used__lt=F("uses"))
    here = Q(grantor="") | Q(run__conversation=run.conversation)
    found = list(live.filter(here, tool__in=tools, revoked_at=None).order_by("grantor", "id"))
    declarers = [plan.run_id for plan in found if not plan.grantor]
    line = ancestors(run, back_to=min(declarers, default=run.id))
    return [plan for plan in found if plan.grantor or plan.run_id in line]


@compiled
def _standing(tenant_id: str, agent_id: str, tools: Collection[str]) -> QuerySet[StandingPlan]:
    mine = Q(agent=None) | Q(agent=agent_id)
    return StandingPlan.objects.filter(mine, tenant_id=tenant_id, tool__in=tools, retired_at=None)


def _filled_standing(run: Run, tools: Mapping[str, Tool]) -> Iterator[Plan]:
    if not (offered := [p for p in _standing(run.tenant_id, run.agent_id, tools) if p.live]):
        return
    begun = Plan.objects.filter(run=run.conversation, standing__in=offered).select_related(
        "standing"
    )
    by_standing, values = {plan.standing_id: plan for plan in begun}, values_of(run)
    for each in sorted(offered, key=lambda each: each.id):
        if plan := by_standing.get(each.id) or each.fill_in(run.conversation, values):
            yield plan
