"""Replaying recent calls to show what a change of policy would do. Nothing is saved.

History is played twice, as things are and as they would be, so that only this change is counted.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from agents.actors import Actor
from agents.gate.label import Label
from agents.gate.plan import check_rules
from agents.insights.replay import history
from agents.insights.replay.report import ALARMING, Change, Report
from agents.insights.replay.simulation import play
from agents.models import STAFF_ROLES, Call
from agents.plans import standing
from agents.policy import stored
from agents.policy.value import Policy, StandingTerms
from agents.tools import registry


def try_policy(*, actor: Actor, policy: Policy, accept_definitions: bool = False) -> Report:
    """Replay with `policy` imported. `accept_definitions` if saving also accepts changed tools."""
    now = _current(actor)
    proposed = now.updated_by(policy)
    if accept_definitions:
        proposed = replace(proposed, distrusted=proposed.distrusted - set(policy.tools))
    return _compare(actor, now, proposed)


def try_labels(
    *, actor: Actor, labels: Mapping[str, Label], accept_definitions: bool = False
) -> Report:
    policy = Policy(tools=labels)
    return try_policy(actor=actor, policy=policy, accept_definitions=accept_definitions)


def try_plan(
    *, actor: Actor, tool: str, arguments: dict[str, Any], uses: int = 1, agent: str | None = None
) -> Report:
    now = _current(actor)
    check_rules(arguments, blanks=True)
    plan = standing.draft(actor, registry.tool_named(actor.tenant_id, tool), arguments, uses, agent)
    terms = StandingTerms(tool, plan.arguments, uses, agent or "")
    plans = {**(now.plans or {}), "": terms}  # no saved plan has an empty name
    return _compare(actor, now, replace(now, plans=plans))


def _current(actor: Actor) -> Policy:
    actor.require(*STAFF_ROLES)
    return stored.current(actor.tenant_id)


def _compare(actor: Actor, now: Policy, proposed: Policy) -> Report:
    past = history.load(actor.tenant_id, [*now.tools.items(), *proposed.tools.items()])
    before, after, outcomes = play(past, now), play(past, proposed), _review_outcomes(past.calls)
    called = sorted({call.tool for call in past.calls})
    return Report(
        since=past.since,
        cut=past.cut,
        decided=len(after),
        erased=sum(call.erased_at is not None for call in past.calls),
        changes=[
            Change(id, call.tool, call.created_at, before[id], after[id], outcomes[id])
            for call in reversed(past.calls)
            if (id := call.id) in after and before[id].decision != after[id].decision
        ],
        searches=[name for name in called if now.label(name).search != proposed.label(name).search],
    )


def _review_outcomes(calls: list[Any]) -> dict[str, str]:
    """Return each call's review outcome. A re-request's outcome also counts for the original."""
    outcomes: dict[str, str] = {}
    for call in reversed(calls):
        own = "approved" if call.reviewed_at else "unreviewed"
        own = "rejected" if call.state == Call.State.REJECTED else "edited" if call.edited else own
        later = outcomes.get(call.id, "unreviewed")
        outcomes[call.id] = later if later in ALARMING or own == "unreviewed" else own
        if call.previous_id:
            outcomes[call.previous_id] = outcomes[call.id]
    return outcomes
