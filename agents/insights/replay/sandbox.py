"""A tenant in memory: it gives the real gate the facts that the service would load.

Replay and label tests both take their calls through the steps here. Nothing is read or saved.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from agents.gate import plan as gate
from agents.gate.audience import UNSTATED, Directory, Entries, People
from agents.gate.context import CLEAN, Context, from_call, from_result, left_in_store, trusts_output
from agents.gate.decision import Situation, Verdict, decide
from agents.gate.label import Label
from agents.gate.limits import Budget, Charge, Earlier, same_values, spending
from agents.insights.replay.flow import Family, Stores, Total
from agents.policy.value import Policy
from agents.runs.places import Place, places
from agents.text import canonical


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
    at: datetime  # when it was made
    caller: Caller
    tool: str
    label: Label
    arguments: Mapping[str, Any]
    context: Context  # of its run when it was made, and of the handles that it carries
    known_urls: frozenset[str] = frozenset()

    def places_in(self, stores: Sequence[str]) -> list[Place]:
        return places(stores, self.label, self.caller.user, self.arguments)


class _Success(NamedTuple):
    at: datetime
    call: Earlier | None  # None if its result was withheld


class Sandbox:
    def __init__(self, policy: Policy, directory: Directory) -> None:
        self.policy, self.directory = policy, directory
        self.stores = Stores()
        self.plans_used: Counter[str] = Counter()
        self._totals: defaultdict[tuple[str, ...], Total] = defaultdict(Total)
        self._charged: dict[str, list[Total]] = {}  # by call
        # By conversation and call: when each private call that has no result yet was leased.
        self._running: defaultdict[str, dict[str, tuple[datetime, Family]]] = defaultdict(dict)
        self._newest: dict[object, _Success] = {}  # by `_key`
        self._required: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)  # each `same`
        for needed in (each for label in policy.tools.values() for each in label.requires):
            self._required[needed.tool].add(needed.same)

    def situation(self, use: Use) -> Situation:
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
                (charge.budget, charge.by): total.within(budget.period, use.at)
                for budget, charge, total in self._charges(use)
            },
            earlier=self._earlier(use),
            unreported=partial(self._awaits_result, use),
        )

    def judge(self, use: Use, plans: Iterable[gate.Plan]) -> Verdict:
        """Decide a call. `plans` are gone through only if it needs one, and then one is used."""
        situation = self.situation(use)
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
                    yield gate.Plan(id, rules, written=terms.arguments)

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

    def lease(self, use: Use, at: datetime) -> None:
        """Pass context to and from the call's run and stores, as the call starts."""
        use.caller.family.gain(gained := self._gained(use))
        unknown = use.label.writes and self._awaits_result(use)
        self._write(use, gained, Context(audience=UNSTATED) if unknown else CLEAN)
        if use.label.private and use.label.executor == "harness":
            self._running[use.caller.conversation][use.id] = (at, use.caller.family)

    def report(self, use: Use, stated: Iterable[Entries | None], *, observed: bool = False) -> bool:
        """Add a result, whose parts state these audiences, to its run. False means withheld."""
        self._running[use.caller.conversation].pop(use.id, None)
        gained = self._gained(use)  # its stores may have changed while it ran
        result = gained.join(*(from_result(use.label, each) for each in stated))
        if shown := observed or use.caller.people.may_be_shown(result.audience):
            use.caller.family.gain(result)
        self._write(use, gained, result)
        return shown

    def succeed(self, use: Use, output: Any, *, shown: bool) -> None:
        """Offer a call to prerequisites. `output` is as `read_output` returns it."""
        success = _Success(use.at, Earlier(use.tool, use.arguments, output) if shown else None)
        for same in self._required[use.tool]:
            key = _key(use, use.tool, same)
            if key and self._newest.get(key, success).at <= use.at:
                self._newest[key] = success

    def _gained(self, use: Use) -> Context:
        read = self.stores.read(use.places_in(use.label.reads))
        return from_call(use.label, read, use.caller.people)

    def _write(self, use: Use, gained: Context, unseen: Context) -> None:
        held = use.caller.family.context.join(unseen)
        left = left_in_store(held, output_trusted=trusts_output(use.context, gained))
        for place in use.places_in(use.label.writes):
            self.stores.write(place, left)

    def _awaits_result(self, use: Use) -> bool:
        """Return whether the call's model may have seen private output that is not reported yet."""
        return any(
            leased < use.at and (not family.is_branch or use.caller.family.descends_from(family))
            for leased, family in self._running[use.caller.conversation].values()
        )

    def _earlier(self, use: Use) -> list[Earlier]:
        keys = (_key(use, needed.tool, needed.same) for needed in use.label.requires)
        found = [self._newest[key] for key in keys if key in self._newest]
        return [call for _, call in sorted(found, key=lambda each: each.at, reverse=True) if call]

    def _charges(self, use: Use) -> Iterator[tuple[Budget, Charge, Total]]:
        caller = use.caller
        holders = {"conversation": caller.spends_with, "user": caller.user, "agent": caller.agent}
        for budget, charge in spending(use.label.budgets, use.arguments):
            key = (use.tool, charge.budget, holders.get(budget.per, ""), charge.by)
            yield budget, charge, self._totals[key]


def _key(use: Use, tool: str, same: tuple[str, ...]) -> object:
    """Return what the calls to `tool` that agree with this call on `same` are kept under."""
    if (values := same_values(same, use.arguments)) is None:
        return None
    return use.caller.conversation, tool, same, canonical(values, what="arguments")
