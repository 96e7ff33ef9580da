"""Decides a history's calls again, in order, with the real gate and a given policy.

Each run's context is worked out afresh, so one tool's label also affects later calls to others.
What the agents read stays as it was: a call taints if it really ran, whatever is decided here.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from agents.audiences import directory_with
from agents.gate import plan as gate
from agents.gate.audience import Entries, People, User
from agents.gate.context import TAINTED, Context, from_message
from agents.gate.decision import POLICY_DENIALS, Verdict
from agents.gate.paths import UNREADABLE
from agents.ids import first_id
from agents.insights.replay.flow import Family
from agents.insights.replay.history import History
from agents.insights.replay.reported import Message
from agents.insights.replay.sandbox import Caller, Sandbox, Use
from agents.models import Agent, Call, Plan
from agents.policy.value import AgentSettings, Policy


def play(history: History, policy: Policy) -> dict[str, Verdict]:
    """Return verdicts by call id, for the calls whose decision depends on the policy."""
    simulation = _Simulation(history, policy)
    for _, step in sorted(simulation.steps(), key=lambda step: step[0]):
        step()
    return simulation.verdicts


class _Simulation:
    def __init__(self, history: History, policy: Policy) -> None:
        self.history, self.policy = history, policy
        self.sandbox = Sandbox(policy, directory_with(history.tenant_id, policy.audiences))
        self.verdicts: dict[str, Verdict] = {}
        self.families: dict[str, Family] = defaultdict(Family)
        self.callers: dict[str, Caller] = {}  # by run
        self.from_outsiders: set[str] = set()  # runs whose messages all taint
        self.attended: set[str] = set()  # locks of linked runs, once a user reads any run's answers
        self.declared: dict[tuple[str, str], list[Plan]] = defaultdict(list)  # by run and tool
        self.granted: dict[tuple[str, str], list[Plan]] = defaultdict(list)  # by conversation, tool
        self.uses: dict[str, Use] = {}  # by call, with the arguments that it ran with
        self.withheld: set[str] = set()  # calls
        self.has_called: set[str] = set()
        self.first_run = first_id("run", history.since)
        for place, context in history.stores:
            self.sandbox.stores.write(place, context)
        for run in history.runs.values():
            self.callers[run.id] = self.caller(run)

    def steps(self) -> Iterator[tuple[datetime, Callable[[], object]]]:
        history = self.history
        for run in history.runs.values():
            yield run.created_at, partial(self.start, run)
            if run.ended_at:
                yield max(run.created_at, run.ended_at), partial(self.end, run)
        for id, moment, context in history.gains:
            yield moment, partial(self.family(id).gain, context)
        for message in history.messages:
            yield message.at, partial(self.hear, message)
        for place, moment in history.emptied:
            yield moment, partial(self.sandbox.stores.empty, place.store, place.user)
        for plan in history.plans:
            yield plan.created_at, partial(self.declare, plan)
        yield from self.steps_of_calls()

    def steps_of_calls(self) -> Iterator[tuple[datetime, Callable[[], object]]]:
        """A turn's calls all take their context first. Then each is judged and leased in turn."""
        last_lease: dict[str, datetime] = {}  # by run, of the calls that did not wait
        for call in self.history.calls:
            made = call.created_at
            yield made, partial(self.draft, call)
            yield max(made, last_lease.get(call.run_id, made)), partial(self.judge, call)
            if not call.dispatched_at:
                continue
            yield call.dispatched_at, partial(self.dispatch, call)
            if call.executor == "harness" and not call.reviewed_at:
                last_lease[call.run_id] = call.dispatched_at
            if result := self.history.results.get(call.id):
                yield result.at, partial(self.report, call, result.stated)
            if call.finished_at:
                yield call.finished_at, partial(self.finish, call)

    def family(self, run_id: str) -> Family:
        run = self.history.runs.get(run_id)
        return self.families[run.family if run else run_id]

    def caller(self, run: Any) -> Caller:
        """Describe a run under the policy. The runs that handed it its work must come first."""
        agent = self.policy.agents.get(run.agent__name, AgentSettings())
        links = (run.parent_id, run.continues_id, run.branch_of_id, run.planner_id, run.rebuilds_id)
        givers = [id for id in links if id]
        unattended = agent.unattended and all(
            not self.callers[id].people.attended if id in self.callers else run.unattended
            for id in givers
        )
        if agent.writers == Agent.Writers.OUTSIDERS or self.from_outsiders.intersection(givers):
            self.from_outsiders.add(run.id)
        user = User(run.user__name, tuple(run.addresses))
        return Caller(
            self.family(run.id),
            People(user, self.sandbox.directory, attended=not unattended),
            user=run.user_id,
            agent=run.agent__name,
            conversation=run.conversation,
            spends_with=run.draws_on or run.conversation,
            values=self.history.plan_values[run.conversation],
            reader=run.planner_id is not None,
        )

    def caller_now(self, run_id: str) -> Caller:
        caller = self.callers[run_id]
        if self.history.runs[run_id].lock in self.attended and not caller.people.attended:
            return replace(caller, people=replace(caller.people, attended=True))
        return caller

    def start(self, run: Any) -> None:
        own = self.family(run.id)
        if self.callers[run.id].people.attended:
            self.attended.add(run.lock)
        for id in filter(None, (run.continues_id, run.branch_of_id)):
            own.follow(self.family(id))
        giver = run.continues_id or run.branch_of_id or run.planner_id
        if giver and not run.parent_id:  # only a family's first run, so that leaders form no circle
            own.leader, own.is_branch = self.family(giver), bool(run.branch_of_id)
        if run.planner_id:
            own.gain(self.family(run.planner_id).context.join(TAINTED))
        elif run.has_task:
            self.hear(Message(run.id, run.created_at, private=True))

    def end(self, run: Any) -> None:
        own = self.family(run.id)
        if run.planner_id:
            self.family(run.planner_id).gain(own.context.without_taint())
        if run.branch_of_id:
            self.family(run.branch_of_id).followers.remove(own)

    def hear(self, message: Message) -> None:
        caller = self.callers[message.run]
        told = from_message(caller.people.user, private=message.private, readers=message.stated)
        caller.family.gain(told.join(Context(tainted=message.run in self.from_outsiders)))

    def declare(self, plan: Any) -> None:
        if plan.grantor:
            self.granted[plan.conversation, plan.tool].append(plan)
            self.sandbox.plans_used[plan.id] = plan.settled
        elif plan.created_at < self.history.since or not self.family(plan.run_id).context.tainted:
            self.declared[plan.run_id, plan.tool].append(plan)

    def draft(self, call: Any) -> None:
        run, caller = self.history.runs[call.run_id], self.caller_now(call.run_id)
        own, recorded = caller.family, Context(call.tainted, call.private, call.audience)
        if run.lock < self.first_run and run.family not in self.has_called:
            # The conversation is older than the history, so start from the recorded context.
            own.gain(recorded.without_taint() if call.has_handles else recorded)
        self.has_called.add(run.family)
        if call.has_handles:  # the audience of their text is known only as it was then
            own.gain(recorded.without_taint())
        context = own.context.join(TAINTED) if call.has_handles else own.context
        urls = frozenset(self.history.known_urls.get(call.id, ()))
        label = self.policy.label(call.tool)
        self.uses[call.id] = Use(
            call.id, call.created_at, caller, call.tool, label, call.arguments, context, urls
        )

    def judge(self, call: Any) -> None:
        # Any other denial, such as a quarantine's, would have stood whatever the policy.
        stopped = call.decision == "deny" and call.rule not in (*POLICY_DENIALS, "queue_full")
        if stopped or call.erased_at or call.previous_id:
            return
        use = replace(self.uses[call.id], arguments=call.proposed)
        plans = () if call.carries else self.plans(use, self.history.runs[call.run_id])
        verdict = self.verdicts[call.id] = self.sandbox.judge(use, plans)
        if verdict.decision == "allow" and (call.reviewed_at or not call.dispatched_at):
            # It would have run now, though in fact it waited or never ran.
            self.sandbox.spend(use, call.created_at)

    def dispatch(self, call: Any) -> None:
        use, verdict = self.uses[call.id], self.verdicts.get(call.id)
        use.caller.family.gain(Context(tainted=call.has_handles and call.executor == "harness"))
        self.sandbox.lease(use, call.dispatched_at)
        # A call that this policy denies leaves its budgets to later calls, unless it is observed.
        if not verdict or verdict.decision != "deny" or call.observed_decision:
            self.sandbox.spend(use, call.dispatched_at)

    def report(self, call: Any, stated: list[Entries | None]) -> None:
        use = replace(self.uses[call.id], caller=self.caller_now(call.run_id))
        if not self.sandbox.report(use, stated, observed=bool(call.observed_decision)):
            self.withheld.add(call.id)

    def finish(self, call: Any) -> None:
        use = self.uses[call.id]
        if call.state == Call.State.FAILED:
            self.sandbox.give_back(use)
        elif call.state == Call.State.SUCCEEDED:
            output = self.history.outputs.get(call.id, UNREADABLE)
            self.sandbox.succeed(use, output, shown=call.id not in self.withheld)

    def plans(self, use: Use, run: Any) -> Iterator[gate.Plan]:
        if use.caller.reader or use.tool in self.policy.distrusted:
            return
        line = self.ancestors(run) if self.declared else ()
        found = [plan for id in line for plan in self.declared.get((id, use.tool), ())]
        if use.label.when_tainted == "review":
            found += self.granted.get((run.conversation, use.tool), ())
        for plan in found:
            in_time = all(end > use.at for end in (plan.expires_at, plan.revoked_at) if end)
            if in_time and self.sandbox.plans_used[plan.id] < plan.uses:
                yield gate.Plan(plan.id, plan.arguments, granted=bool(plan.grantor))
        yield from self.sandbox.standing_plans(use)

    def ancestors(self, run: Any) -> list[str]:
        found, waiting = {run.conversation}, [run.id]
        while waiting:
            if (id := waiting.pop()) and id not in found:
                found.add(id)
                if each := self.history.runs.get(id):
                    waiting += [each.parent_id, each.continues_id, each.branch_of_id]
        return sorted(found)
