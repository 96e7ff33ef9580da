"""The plans that a locked run may use, and spending a use.

Children and continuations draw on the same uses as the run they came from, so starting runs
multiplies nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django.db.models import F, Q
from django.utils import timezone

from agents.calls.masking import MASK
from agents.gate import plan as gate
from agents.gate.label import Label
from agents.models import Plan, Run, Tool
from agents.plans import standing
from agents.runs.ancestry import forebears


def usable(run: Run, tools: Mapping[str, Tool]) -> list[Plan]:
    """Those for `tools` that have a use left. A standing plan is unsaved until its first."""
    if run.planner_id:
        return []
    own = Plan.objects.filter(run__in=list(forebears(run)), tool__in=tools, standing=None)
    plans = [*own.order_by("id"), *_filled(run, tools)]
    return [plan for plan in plans if plan.used < plan.uses and in_force(plan, tools[plan.tool])]


def in_force(plan: Plan, tool: Tool) -> bool:
    if tool.definition_changed or plan.definition_digest not in ("", tool.definition_digest):
        return False
    if plan.standing:
        return plan.standing.live
    return plan.expires_at is not None and plan.expires_at > timezone.now()


def for_gate(plans: Sequence[Plan]) -> tuple[gate.Plan, ...]:
    return tuple(gate.Plan(plan.id, plan.arguments) for plan in plans)


def spend(plan: Plan) -> bool:
    if plan._state.adding:
        plan.save(force_insert=True)
    return bool(Plan.objects.filter(id=plan.id, used__lt=F("uses")).update(used=F("used") + 1))


def values_of(run: Run) -> dict[str, Any]:
    """What the harness gave when it started this run's conversation."""
    origin = run if run.origin_id == run.id else Run.objects.get(id=run.origin_id)
    return dict(origin.plan_values)


def shown(rules: gate.Rules, label: Label) -> dict[str, Any]:
    """For staff, who never see a secret argument."""
    secret = {part for name in label.secret_arguments for part in (name, name.split(".")[0])}
    return {name: {"equals": MASK} if name in secret else rules[name] for name in rules}


def _filled(run: Run, tools: Mapping[str, Tool]) -> Iterator[Plan]:
    mine = Q(agent=None) | Q(agent=run.agent_id)
    if not (offered := list(standing.live(run.tenant_id).filter(mine, tool__in=tools))):
        return
    begun = Plan.objects.filter(run=run.origin_id, standing__in=offered).select_related("standing")
    by_standing, values = {plan.standing_id: plan for plan in begun}, values_of(run)
    for each in sorted(offered, key=lambda each: each.id):
        if each.id in by_standing:
            yield by_standing[each.id]
        elif (rules := gate.fill(each.arguments, values)) is not None:
            yield Plan(
                tenant_id=run.tenant_id,
                run_id=run.origin_id,
                standing=each,
                tool=each.tool,
                arguments=rules,
                uses=each.uses,
                expires_at=each.expires_at,
            )
