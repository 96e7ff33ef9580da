"""A run says, while it is still clean, which risky calls it will make."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from agents import audit, limits
from agents.actors import Actor
from agents.gate.decision import Verdict, deny
from agents.gate.plan import Rules, check_rules, wrongly_open
from agents.models import Plan, Role, Run, Tool
from agents.readers import handles
from agents.runs import context, preconditions
from agents.tools import registry
from agents.tools.definitions import check_tool_name

DECLARED = Verdict("allow", "declared", "Calls that fit the plan will need no review.")
RUN_TAINTED = deny("run_tainted", "This run has read untrusted text, so it is too late to plan.")
CARRIES_HANDLE = deny("handle_in_plan", "A handle stands for untrusted text, so no plan pins one.")
DISTRUSTED = deny("definition_changed", "The tool has changed, and no admin has seen the change.")
NOT_PLANNABLE = deny(
    "not_plannable",
    "The tool's label blocks it, has every call reviewed or needs several approvals, "
    "whatever is planned.",
)
TOO_MANY = deny("too_many_plans", f"A run declares at most {limits.PLANS_PER_RUN} plans.")


@transaction.atomic
def declare(
    *,
    actor: Actor,
    run: Run,
    tool: str,
    arguments: dict[str, Any],
    uses: int = 1,
    seconds: int = limits.PLAN_SECONDS,
) -> tuple[Verdict, Plan | None]:
    actor.require(Role.AGENT)
    check_tool_name(tool)
    check_rules(arguments)
    run = context.lock(run)
    found = registry.tool_named(run.tenant_id, tool)
    if refusal := _run_denial(run, found, arguments):
        audit.record(actor, "plan.refused", run.id, tool=tool, rule=refusal.rule)
        return refusal, None
    plan = Plan.objects.create(
        tenant_id=run.tenant_id,
        run=run,
        lock=run.lock,
        tool=tool,
        definition_digest=found.definition_digest,
        arguments=arguments,
        uses=uses,
        expires_at=timezone.now() + timedelta(seconds=seconds),
    )
    audit.record(actor, "plan.declared", plan.id, run=run.id, tool=tool, uses=uses)
    return DECLARED, plan


def plan_denial(tool: Tool, rules: Rules, *, blanks: bool = False) -> Verdict | None:
    """Return why a plan with these rules would allow no call under the tool's label, or None."""
    label = tool.effective_label
    if tool.definition_changed:
        return DISTRUSTED
    if not label.takes_plans:
        return NOT_PLANNABLE
    if names := wrongly_open(rules, label, blanks=blanks):
        reason = f"The tool's label does not let a plan leave open: {', '.join(names)}."
        return deny("argument_not_open", reason)
    return None


def _run_denial(run: Run, tool: Tool, rules: Rules) -> Verdict | None:
    if denial := preconditions.new_call_denial(run):
        return denial
    if run.tainted:
        return RUN_TAINTED
    if handles.named_in(rules):
        return CARRIES_HANDLE
    if run.plans.filter(standing=None, grantor="").count() >= limits.PLANS_PER_RUN:
        return TOO_MANY
    return plan_denial(tool, rules)
