"""Loading what the gate needs to know about a call, and asking the gate for its verdict.

A proposal, re-request, edit, vote and claim each load the facts once, with the call's run locked.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Self

from agents.audiences import people_of
from agents.calls.budgets import Totals
from agents.calls.outlook import Outlook
from agents.calls.prerequisites import earlier_calls
from agents.gate import approvers
from agents.gate.arguments import needs_values, urls_in
from agents.gate.decision import GATE_ERROR, OBSERVED, Situation, Verdict, decide, review_reasons
from agents.gate.label import Label
from agents.mail import message
from agents.models import Call, Plan, Tool
from agents.plans import using
from agents.runs import preconditions, sources, stores, unreported
from agents.runs.observing import is_observed
from agents.runs.preconditions import Dependencies
from agents.runs.writers import outsiders_write_to
from agents.tools import registry

UNSENDABLE = "This mail cannot be sent as it is, with its handles resolved."


@dataclass(frozen=True)
class Facts:
    """All that a decision on a call depends on, but for plans, which few calls need."""

    call: Call
    tool: Tool
    label: Label  # the tool's effective label
    situation: Situation
    observed: bool
    totals: Totals

    @classmethod
    def load(
        cls, call: Call, tool: Tool, *, stop: Verdict | None = None, totals: Totals | None = None
    ) -> Self:
        """`stop` is a denial that the caller found among the run's preconditions.

        A caller that may lease the call passes its budgets' `totals`, locked.
        """
        label, reader = tool.effective_label, call.run.planner_id is not None
        read = stores.context_read(call, label)
        limited = call.audience.stated or read.audience.stated or label.audience is not None
        guarded = limited or (call.tainted and (call.private or reader))
        urls = urls_in(label, call.arguments) if guarded else []
        totals = totals or Totals.read(call, label)
        earlier, pending = earlier_calls(call, label) if label.requires and not stop else ([], None)
        situation = Situation(
            call.context,  # as it was then: later text cannot have shaped the call
            known_urls=sources.known_urls(call, urls) if urls else frozenset(),
            stop=stop or pending,
            spent=totals.spent(call),
            earlier=earlier,
            stores=read,
            reader=reader,
            values=using.values_of(call.run) if needs_values(label) else {},
            people=people_of(call.run),
            unreported=cache(partial(unreported.exists, call.run, call)),
        )
        return cls(call, tool, label, situation, is_observed(call.run), totals)

    @classmethod
    def for_dispatch(cls, call: Call, tool: Tool | None = None, *, leasing: bool = False) -> Self:
        """Load the facts of a call that was made earlier, and check its preconditions again."""
        tool = tool or registry.tool_named(call.tenant_id, call.tool)
        stop = preconditions.dispatch_denial(call.run, Dependencies.of(call, tool))
        totals = Totals.lock((call, tool.effective_label)) if leasing and not stop else None
        return cls.load(call, tool, stop=stop, totals=totals)

    @cached_property
    def outlook(self) -> Outlook:
        return Outlook.of(self.call)

    def judge(self, plans: Sequence[Plan] = ()) -> Verdict:
        """Return the verdict to act on, without a query.

        In observe mode, also note on the call the verdict that the gate would have enforced.
        """
        call, situation = self.call, self.situation
        if plans and not call.own_content:  # a plan fixes the arguments, but not the content
            heeded = [plan for plan in plans if not plan.grantor or self._decides(plan.grantor)]
            situation = replace(situation, plans=using.for_gate(heeded))
        verdict = decide(situation, self.label, call.arguments)
        call.observed_decision = call.observed_rule = ""
        if self.observed:
            call.observed_decision, call.observed_rule = verdict.decision, verdict.rule
            if verdict.decision != "allow" and verdict not in (situation.stop, GATE_ERROR):
                verdict = replace(OBSERVED, plan=verdict.plan)  # a plan is used up as usual
        if verdict.decision == "deny" or self.label.executor != "smtp":
            return verdict
        denial = message.denial(call.arguments, call.content)
        if denial and call.as_written is not None:  # the reason may quote the text of a handle
            return replace(denial, reason=UNSENDABLE)
        return denial or verdict

    def review_reasons(self) -> list[Verdict]:
        return review_reasons(self.situation, self.label, self.call.arguments)

    def approver(self, rules: Sequence[str] = ()) -> str:
        """Return who decides the call if it waits for its taint, and for these review rules."""
        outsiders = outsiders_write_to(self.call.run)
        return approvers.approver_of(self.situation, self.label, rules, outsiders=outsiders)

    def _decides(self, grantor: str) -> bool:
        """Return whether this call would be the grantor's to approve, as its user or as staff."""
        side = approvers.USER if grantor == self.call.run.user_id else approvers.STAFF
        return self.approver() in (side, approvers.EITHER)
