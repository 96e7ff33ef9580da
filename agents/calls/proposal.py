"""Deciding new calls, and listing the tools for a turn.

A proposal locks the run and checks its preconditions. Then, for each call, it loads the facts, asks
the gate and records the verdict.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction
from django.utils import timezone

from agents import limits, states
from agents.actors import Actor
from agents.audiences import people_of
from agents.calls import lease, previews, rejections, requirements, review, routing
from agents.calls.budgets import Totals
from agents.calls.digests import call_digest
from agents.calls.facts import Facts
from agents.errors import Conflict
from agents.gate import decision
from agents.gate.context import TAINTED, Context
from agents.gate.decision import Situation, Verdict, deny, offer
from agents.gate.label import Label
from agents.masking import finished_calls
from agents.models import Call, Role, Run, Tool
from agents.plans import using
from agents.readers import handles
from agents.runs import context, preconditions, sources, stores
from agents.runs.marks import set_marks
from agents.runs.observing import is_observed
from agents.runs.preconditions import Dependencies
from agents.states import State
from agents.tools import defaults, registry
from agents.tools.definitions import check_tool_name
from agents.worker.wake import wake

QUEUE_FULL = deny(
    "queue_full",
    f"This conversation already has {limits.QUEUED_CALLS_PER_RUN} calls waiting for review.",
)


@dataclass(frozen=True)
class Request:
    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)
    content: dict[str, str] = field(default_factory=dict)
    support: list[str] = field(default_factory=list)
    fill_defaults: bool = False


@transaction.atomic
def tools_for_turn(*, run: Run) -> list[tuple[Tool, str]]:
    """Return the tools to show the model, with their modes. Every call is still decided."""
    run = context.lock(run)
    stop = preconditions.new_call_denial(run)
    tools = {tool.name: tool for tool in registry.tools_of(run.tenant_id)}
    if not stop and is_observed(run):
        return [(tool, "direct") for tool in tools.values()]
    now = Situation(
        run.context, stop=stop, reader=run.planner_id is not None, people=people_of(run)
    )
    plans = using.usable(run, tools) if run.tainted else []
    offers: list[tuple[Tool, str]] = []
    for name, tool in tools.items():
        own = using.for_gate([plan for plan in plans if plan.tool == name])
        if mode := offer(replace(now, plans=own), tool.effective_label):
            offers.append((tool, mode))
    return offers


@transaction.atomic(savepoint=False)  # a savepoint would cost every decision two statements
def propose_calls(
    *,
    actor: Actor,
    run: Run,
    requests: Sequence[Request],
    marks: Mapping[str, str | int] | None = None,
) -> list[Call]:
    """Decide the calls of one model turn, all against the context before that turn.

    `marks` are set with them. A number stands for the id of the call at that position.
    An error rolls back the caller's atomic block.
    """
    actor.require(Role.AGENT)
    for request in requests:
        check_tool_name(request.tool)
    run = context.lock(run)
    tools = registry.look_up(run.tenant_id, (request.tool for request in requests))
    calls = [_draft(run, tools[request.tool], request) for request in requests]
    for call in calls:
        call.turn = [each.id for each in calls]
    stops = [
        preconditions.new_call_denial(run, Dependencies.of(call, tools[call.tool]))
        or _resolve_handles(actor, call)
        for call in calls
    ]
    totals = Totals.lock(*((call, tools[call.tool].effective_label) for call in calls))
    for call, stop in zip(calls, stops, strict=True):
        # Loaded only now, as an earlier call of the turn may write a store that this call reads.
        facts = Facts.load(call, tools[call.tool], stop=stop, totals=totals)
        verdict = _decide(facts)
        _record(actor, facts, verdict)
    totals.save()
    if marks:
        values = {key: calls[v].id if isinstance(v, int) else v for key, v in marks.items()}
        set_marks(actor=actor, run=run, marks=values)
    return calls


@transaction.atomic
def rerequest(*, actor: Actor, call: Call) -> Call:
    """Queue anew a call that is known not to have run, even if its run has ended."""
    actor.require(Role.AGENT, Role.REVIEWER)
    earlier = review.lock_for("rerequest", call)
    if actor.is_staff:
        routing.require_seat(actor, earlier)
    if successor := Call.objects.filter(previous=earlier).first():
        raise Conflict("The call was already requested again.", call=successor.id)
    if not finished_calls.unmask(earlier):
        raise Conflict("The call's credentials are no longer kept. Make a new call.", code="masked")
    tool = registry.tool_named(earlier.tenant_id, earlier.tool)
    given = defaults.without(earlier.arguments, earlier.defaults or ())
    fill = earlier.defaults is not None
    request = Request(earlier.tool, given, earlier.own_content, earlier.support, fill_defaults=fill)
    call = _draft(earlier.run, tool, request)
    call.previous, call.edited, call.approver = earlier, earlier.edited, earlier.approver
    if earlier.as_written is not None:
        _taint_by_handles(call, earlier.as_written, earlier.context)
    facts = Facts.for_dispatch(call, tool)
    if facts.label.when_tainted == "plan_or_block" and earlier.plan:
        # The earlier call did not run, so this one takes over the use that it spent.
        call.plan = earlier.plan if using.in_force(earlier.plan, tool, call.run) else None
    verdict = facts.judge([call.plan] if call.plan else [])
    if verdict.decision != "deny":
        verdict = _unless_queue_is_full(facts, decision.REREQUESTED)
    if verdict.decision == "deny":  # raised, so that the one re-request is not used up
        raise Conflict(verdict.reason, code=verdict.rule)
    _record(actor, facts, verdict)
    return call


def _draft(run: Run, tool: Tool, request: Request) -> Call:
    """Return an unsaved call, which holds the run's context as it is now."""
    exposed = Call.Risk.CRITICAL if run.private else Call.Risk.HIGH
    arguments, added = request.arguments, None
    if request.fill_defaults:
        arguments, added = defaults.filled(tool.parameters, arguments)
    return Call(
        tenant_id=run.tenant_id,
        run=run,
        conversation=run.conversation,
        tool=tool.name,
        arguments=arguments,
        defaults=added,
        content=request.content,
        support=request.support,
        digest=call_digest(tool.name, arguments, request.content),
        label_version=tool.label_version,
        definition_digest=tool.definition_digest,
        executor=tool.effective_label.executor,
        risk=exposed if run.tainted else Call.Risk.ROUTINE,
        **run.context_columns(),
    )


def _resolve_handles(actor: Actor, call: Call) -> Verdict | None:
    """Replace handles by their text, for the gate, reviewer and tool, or return a denial."""
    given = {"arguments": call.arguments, "content": call.content}
    try:
        resolved, found = handles.substitute(call.run, given, most=limits.ARGUMENT_BYTES)
    except handles.Unresolvable as error:
        return error.verdict
    if found:
        call.arguments, call.content = resolved["arguments"], resolved["content"]
        call.digest = call_digest(call.tool, call.arguments, call.content)
        _taint_by_handles(call, given, texts := sources.context_of(found))
        # A run that is or becomes tainted is shown the call with its handles resolved.
        context.propagate(actor, call.run, texts.without_taint())
    return None


def _taint_by_handles(call: Call, as_written: dict[str, Any], texts: Context) -> None:
    call.as_written, call.context = as_written, call.context.join(texts, TAINTED)
    call.risk = Call.Risk.CRITICAL if call.private else Call.Risk.HIGH


def _decide(facts: Facts) -> Verdict:
    """Ask the gate. If a plan could help, ask again with the run's plans, and spend a use."""
    call, verdict = facts.call, facts.judge()
    hopeful = _may_need_plan(facts, verdict) and facts.outlook.may_have_plans
    usable = using.look_up(call.run, {call.tool: facts.tool}) if hopeful else []
    plans = {plan.id: plan for plan in usable}
    while True:
        if usable:
            verdict = facts.judge(list(plans.values()))
        if verdict.decision == "review":
            denial = rejections.denial(facts) or previews.denial(facts)
            verdict = denial or _unless_queue_is_full(facts, verdict)
        if not verdict.plan:
            return verdict
        # A racing call may take a plan's last use. The gate is then asked again, without that plan.
        if using.spend(plan := plans.pop(verdict.plan)):
            call.plan = plan
            if plan.grantor:  # so that what a user has allowed is as private as what they approve
                call.approver = facts.approver()
            return verdict


def _may_need_plan(facts: Facts, verdict: Verdict) -> bool:
    call = facts.call
    if "review" in (verdict.decision, call.observed_decision):
        return True
    blocked = (decision.TAINTED_BLOCKED.rule, decision.URL_BLOCKED.rule)
    rule = call.observed_rule or verdict.rule
    return facts.label.when_tainted == "plan_or_block" and rule in blocked


def _record(actor: Actor, facts: Facts, verdict: Verdict) -> None:
    """Save the call with its verdict, and queue, lease or dispatch it."""
    call, label = facts.call, facts.label
    call.decision, call.rule, call.reason = verdict.decision, verdict.rule, verdict.reason
    state, within = _first_state(verdict, label)
    detail = facts.totals.for_audit(call) if state == State.DISPATCHED else {}
    with states.creating(actor, call, state, within=within, **detail):
        if state == State.QUEUED:
            requirements.ask(facts, verdict)
        elif state == State.DISPATCHED:
            lease.begin(actor, facts)
        elif state == State.APPROVED:
            facts.totals.promise(call)
            wake("agents.dispatch", call.id)
        if call.content and state in states.WAITING:
            stores.inherit_lineage(call, label)  # this copy outlasts the emptying of the store


def _first_state(verdict: Verdict, label: Label) -> tuple[State, int | None]:
    """Return the state that a new call starts in, and the seconds until that state lapses."""
    state = states.first_state(verdict.decision, label.executor)
    seconds = {
        State.QUEUED: label.deadline_seconds,
        State.DISPATCHED: label.timeout_seconds,
        State.APPROVED: label.approval_seconds,
    }
    return state, seconds.get(state)


def _unless_queue_is_full(facts: Facts, verdict: Verdict) -> Verdict:
    if facts.outlook.queued < limits.QUEUED_CALLS_PER_RUN:
        return verdict
    queued = Call.objects.filter(conversation=facts.call.conversation, state=State.QUEUED)
    waiting = queued.exclude(due_at__lte=timezone.now()).count()
    return QUEUE_FULL if waiting >= limits.QUEUED_CALLS_PER_RUN else verdict
