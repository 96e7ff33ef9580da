"""Decides a history's calls again, in order, with the real gate and given labels and plans.

Each run's context is worked out afresh, so one tool's label also affects later calls to others.
What the agents did stays as it was: a call taints if it really ran, whatever is decided here.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

from agents.gate import plan as gate
from agents.gate.context import PRIVATE, TAINTED, Context
from agents.gate.decision import Situation, Verdict, decide
from agents.gate.label import UNLABELLED, Label
from agents.ids import first_id
from agents.insights.replay import flow
from agents.insights.replay.flow import Family
from agents.insights.replay.history import History
from agents.models import Plan, StandingPlan

# The denials that come from a label. Any other, such as a quarantine's, would have stood.
LABEL_DENIALS = (
    *("tainted_blocked", "tainted_store_blocked", "unknown_url_blocked"),
    *("reader_tool", "reader_url"),
)


@dataclass(frozen=True)
class Policy:
    labels: Mapping[str, Label]  # as the gate uses them
    distrusted: frozenset[str]  # tools with a changed definition, for which no plan holds
    standing: Sequence[StandingPlan]

    def label(self, tool: str) -> Label:
        return self.labels.get(tool, UNLABELLED)


def play(history: History, policy: Policy) -> dict[str, Verdict]:
    """Return verdicts by call id, for the calls whose decision depends on labels and plans."""
    simulation = _Simulation(history, policy)
    for _, step in sorted(simulation.steps(), key=lambda step: step[0]):
        step()
    return simulation.verdicts


class _Simulation:
    def __init__(self, history: History, policy: Policy) -> None:
        self.history, self.policy = history, policy
        self.verdicts: dict[str, Verdict] = {}
        self.families: dict[str, Family] = defaultdict(Family)
        self.stores = flow.Stores()
        self.declared: dict[tuple[str, str], list[Plan]] = defaultdict(list)  # by run and tool
        self.used: Counter[str] = Counter()
        self.contexts: dict[str, Context] = {}  # by call
        self.has_called: set[str] = set()
        self.first_run = first_id("run", history.since)
        for place, context in history.stores:
            self.stores.write(place, context)

    def steps(self) -> Iterator[tuple[datetime, Callable[[], object]]]:
        history = self.history
        for run in history.runs.values():
            yield run.created_at, partial(self.start, run)
            if run.planner_id in history.runs and run.ended_at:
                yield run.ended_at, partial(self.answer, run)
        for id, moment in history.tainted_at.items():
            yield moment, partial(self.family(id).gain, TAINTED)
        for id, moment in history.private_at:
            yield moment, partial(self.family(id).gain, PRIVATE)
        for place, moment in history.emptied:
            yield moment, partial(self.stores.empty, place.store, place.user)
        for plan in history.plans:
            yield plan.created_at, partial(self.declare, plan)
        # A turn's calls are all made before any is dispatched, so none taints another.
        for call in history.calls:
            yield call.created_at, partial(self.propose, call)
            if call.dispatched_at:
                yield call.dispatched_at, partial(self.dispatch, call)

    def family(self, run_id: str) -> Family:
        run = self.history.runs.get(run_id)
        return self.families[run.family if run else run_id]

    def start(self, run: Any) -> None:
        own = self.family(run.id)
        if run.continues_id:
            earlier = self.family(run.continues_id)
            earlier.continuations.append(own)
            own.gain(earlier.context)
        if run.planner_id:
            own.gain(self.family(run.planner_id).context.join(TAINTED))

    def answer(self, reader: Any) -> None:
        self.family(reader.planner_id).gain(self.family(reader.id).context.without_taint())

    def declare(self, plan: Plan) -> None:
        if plan.created_at < self.history.since or not self.family(plan.run_id).context.tainted:
            self.declared[plan.run_id, plan.tool].append(plan)

    def propose(self, call: Any) -> None:
        run, own = self.history.runs[call.run_id], self.family(call.run_id)
        recorded = Context(call.tainted, call.private)
        if run.lock < self.first_run and run.family not in self.has_called:
            # The conversation is older than the history, so start from the recorded context.
            own.gain(recorded.without_taint() if call.has_handles else recorded)
        self.has_called.add(run.family)
        self.contexts[call.id] = own.context.join(recorded) if call.has_handles else own.context
        stopped = call.decision == "deny" and call.rule not in (*LABEL_DENIALS, "queue_full")
        if stopped or call.erased_at or call.previous_id:
            return
        label = self.policy.label(call.tool)
        situation = Situation(
            self.contexts[call.id],
            known_urls=frozenset(self.history.known_urls.get(call.id, ())),
            stores=self.stores.read_by(flow.Use(label, run.user_id, call.proposed)),
            reader=run.planner_id is not None,
        )
        verdict = decide(situation, label, call.proposed)
        if verdict.decision == "review" and (plans := tuple(self.plans(call, run))):
            verdict = decide(replace(situation, plans=plans), label, call.proposed)
            self.used[verdict.plan] += 1
        self.verdicts[call.id] = verdict

    def dispatch(self, call: Any) -> None:
        own, label = self.family(call.run_id), self.policy.label(call.tool)
        own.gain(Context(tainted=call.has_handles and call.executor == "harness"))
        use = flow.Use(label, self.history.runs[call.run_id].user_id, call.arguments)
        flow.dispatch(own, self.contexts[call.id], use, self.stores)

    def plans(self, call: Any, run: Any) -> Iterator[gate.Plan]:
        if call.carries or run.planner_id or call.tool in self.policy.distrusted:
            return
        for ancestor in self.ancestors(run) if self.declared else ():
            for plan in self.declared.get((ancestor, call.tool), ()):
                in_time = plan.expires_at and plan.expires_at > call.created_at
                if in_time and self.used[plan.id] < plan.uses:
                    yield gate.Plan(plan.id, plan.arguments)
        origin = run.conversation
        for each in self.policy.standing:
            if each.tool == call.tool and each.agent_id in (None, run.agent_id):
                rules = gate.fill(each.arguments, self.history.plan_values[origin])
                if rules is not None and self.used[id := f"{each.id}/{origin}"] < each.uses:
                    yield gate.Plan(id, rules)

    def ancestors(self, run: Any) -> list[str]:
        found, waiting = {run.conversation}, [run.id]
        while waiting:
            if (id := waiting.pop()) and id not in found:
                found.add(id)
                if each := self.history.runs.get(id):
                    waiting += [each.parent_id, each.continues_id]
        return sorted(found)
