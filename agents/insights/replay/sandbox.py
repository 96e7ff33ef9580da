"""A tenant in memory: it gives the real gate the facts that the service would load.

Replay and label tests both take their calls through the steps here. Nothing is read or saved.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from agents.gate import plan as gate
from agents.gate.audience import Directory, Entries, People
from agents.gate.context import Context, from_call, from_result, left_in_store, trusts_output
from agents.gate.decision import Situation, Verdict, decide
from agents.gate.label import Label
from agents.gate.limits import Budget, Charge, Earlier
from agents.insights.replay.flow import Family, Stores, Total
from agents.policy.value import Policy
from agents.runs.places import Place, places


@dataclass(frozen=True)
class Caller:
    """A run, as far as its calls depend on it."""

    family: Family
    people: People
    user: str = ""
    agent: str = ""  # its name
    conversation: str = ""
    spends_with: str = ""  # the conversation whose budgets it uses: its own, or one it rebuilds
    values: Mapping[str, Any] = field(default_factory=dict)  # the conversation's `plan_values`
    reader: bool = False


@dataclass(frozen=True)
class Use:
    """One call."""

    id: str
    caller: Caller
    tool: str
    label: Label
    arguments: Mapping[str, Any]
    context: Context  # of its run when it was made, and of the handles that it carries
    known_urls: frozenset[str] = frozenset()

    def places_in(self, stores: Sequence[str]) -> list[Place]:
        return places(stores, self.label, self.caller.user, self.arguments)


class Sandbox:
    def __init__(self, policy: Policy, directory: Directory) -> None:
        self.policy, self.directory = policy, directory
        self.stores = Stores()
        self.plans_used: Counter[str] = Counter()
        self._totals: defaultdict[tuple[str, ...], Total] = defaultdict(Total)
        self._charged: dict[str, list[Total]] = {}  # by call
        self._succeeded: defaultdict[tuple[str, str], list[Earlier]] = defaultdict(list)

    def situation(self, use: Use, at: datetime) -> Situation:
        """Return all that the gate knows of a call, but for plans."""
        caller = use.caller
        return Situation(
            use.context,
            use.known_urls,
            stores=self.stores.read(use.places_in(use.label.reads)),
            reader=caller.reader,
            people=caller.people,
            values=caller.values,
            spent={
                (charge.budget, charge.by): total.within(budget.period, at)
                for budget, charge, total in self._charges(use)
            },
            earlier=self._earlier(use),
        )

    def judge(self, use: Use, at: datetime, plans: Iterable[gate.Plan]) -> Verdict:
        """Decide a call. `plans` are gone through only if it needs one, and then one is used."""
        situation = self.situation(use, at)
        verdict = decide(situation, use.label, use.arguments)
        if verdict.decision != "allow" and (usable := tuple(plans)):
            verdict = decide(replace(situation, plans=usable), use.label, use.arguments)
            self.plans_used[verdict.plan] += 1
        return verdict

    def standing_plans(self, use: Use) -> Iterator[gate.Plan]:
        """Yield the policy's plans that the call's conversation can fill in and has not used up."""
        caller = use.caller
        if caller.reader or use.tool in self.policy.distrusted:
            return
        for name, terms in (self.policy.plans or {}).items():
            if terms.tool == use.tool and terms.agent in ("", caller.agent) and terms.live:
                rules = gate.fill(terms.arguments, caller.values)
                id = f"{name}/{caller.conversation}"
                if rules is not None and self.plans_used[id] < terms.uses:
                    yield gate.Plan(id, rules)

    def spend(self, use: Use, at: datetime) -> None:
        """Charge a call to its budgets, unless it has been charged already."""
        if use.id not in self._charged:
            charges = {total: charge.amount for _, charge, total in self._charges(use)}
            self._charged[use.id] = list(charges)
            for total, amount in charges.items():
                total.add(use.id, amount, at)

    def give_back(self, use: Use) -> None:
        for total in self._charged.get(use.id, ()):
            total.remove(use.id)

    def lease(self, use: Use) -> None:
        """Pass context to and from the call's run and stores, as the call starts."""
        family, read = use.caller.family, self.stores.read(use.places_in(use.label.reads))
        family.gain(gained := from_call(use.label, read, use.caller.people))
        left = left_in_store(family.context, output_trusted=trusts_output(use.context, gained))
        for place in use.places_in(use.label.writes):
            self.stores.write(place, left)

    def report(self, use: Use, readers: Entries | None) -> bool:
        """Add a result with this audience of its own to its run. Return False if it is withheld."""
        gained = from_result(use.label, readers)
        if shown := use.caller.people.may_be_shown(gained.audience):
            use.caller.family.gain(gained)
        self.lease(use)  # its stores may have changed while it ran
        return shown

    def succeed(self, use: Use, output: Any) -> None:
        """Let a call meet prerequisites. `output` is as `Earlier` holds it."""
        earlier = Earlier(use.tool, use.arguments, output)
        self._succeeded[use.caller.conversation, use.tool].append(earlier)

    def _earlier(self, use: Use) -> list[Earlier]:
        tools = dict.fromkeys(needed.tool for needed in use.label.requires)
        conversation = use.caller.conversation
        return [each for tool in tools for each in reversed(self._succeeded[conversation, tool])]

    def _charges(self, use: Use) -> Iterator[tuple[Budget, Charge, Total]]:
        caller = use.caller
        holders = {"conversation": caller.spends_with, "user": caller.user, "agent": caller.agent}
        for budget in use.label.budgets:
            for charge in budget.charges(use.arguments) or ():
                key = (use.tool, charge.budget, holders.get(budget.per, ""), charge.by)
                yield budget, charge, self._totals[key]
