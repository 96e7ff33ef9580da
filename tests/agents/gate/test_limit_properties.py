"""What holds of the decision under any mix of the four limits."""

from dataclasses import replace
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.gate.audience import EVERYONE, UNSTATED, Directory, Named, People, User, stated
from agents.gate.context import TAINTED, Context
from agents.gate.decision import LIMITS, Situation, decide, offer
from agents.gate.label import Label
from agents.gate.limits import Budget, Earlier, Prerequisite, Rule
from agents.gate.plan import Plan

ACCESS = {"deny": 0, "review": 1, "allow": 2}
HANA, FAY, EVE = "hana@acme.test", "fay@acme.test", "eve@evil.test"
DIRECTORY = Directory({"hr": Named((HANA,), "people@acme.test"), "staff": Named(("*@acme.test",))})
LISTS = [["hr"], ["staff"], [HANA, EVE], [FAY], ["*@acme.test", EVE], []]
AUDIENCES = [EVERYONE, UNSTATED, *(stated(frozenset(each)) for each in LISTS)]
THEN = ("review", "deny")
RULES = [Rule(when={"amount": {"above": 20}}, then=then) for then in THEN]
BUDGETS = [Budget(sum="amount", max=50, then=then) for then in THEN] + [Budget(max=1)]
NEEDED = Prerequisite(tool="look_up", result={"total": {"min": "{{arguments.amount}}"}})
ANY_CALL = Plan("any", {"to": {"any": True}, "amount": {"any": True}})
REPLY = Plan("reply", {"to": {"within_audience": True}, "amount": {"any": True}})
FURTHER = {
    "rules": [(each,) for each in RULES],
    "budgets": [(each,) for each in BUDGETS],
    "requires": [(NEEDED,)],
}
CHOICES = {
    "sink_risk": ["low", "high", "high"],
    "when_tainted": ["review", "block", "plan_or_block"],
    "always_review": [False, False, False, True],
    "audience": [None, None, ("hr",), ("staff",)],
    "recipient_arguments": [(), ("to",), ("to",)],
    "publishes_to": [None, None, (), ("hr",), ("public",)],
    "when_outside": ["review", "block"],
    "search": [False, False, False, True],
    **{name: [(), (), (), *more] for name, more in FURTHER.items()},
}

chance = st.randoms(use_true_random=True)


def calls(dice):
    """Yield some situations, each with a label and arguments."""
    pick = dice.choice
    for _ in range(30):
        fields = {name: pick(values) for name, values in CHOICES.items()}
        now = Situation(
            Context(pick([False, True]), True, pick(AUDIENCES)),
            stores=pick([Context()] * 3 + [TAINTED, Context(audience=pick(AUDIENCES))]),
            plans=pick([(), (ANY_CALL,), (REPLY,)]),
            people=People(User(pick([HANA, HANA, FAY])), DIRECTORY, attended=pick([True, False])),
            spent={(each.id, ""): Decimal(pick([0, 0, 30])) for each in BUDGETS},
            earlier=pick([(), *[[Earlier("look_up", {}, {"total": 25})]] * 3]),
        )
        to = pick([HANA, FAY, EVE, "people@acme.test", [HANA, FAY], f"Hana <{HANA}>", 7])
        arguments = {"to": to, "amount": pick([-5, 10, 10, 25, 60, "10"])}
        yield now, Label(open_arguments=("to", "amount"), **fields), arguments


def access(now, label, arguments):
    verdict = decide(now, label, arguments)
    assert verdict.rule != "gate_error"
    return ACCESS[verdict.decision]


@pytest.mark.parametrize("part", ["context", "stores"])
@given(chance)
def test_a_narrower_audience_never_widens_access(part, dice):
    for now, label, arguments in calls(dice):
        if REPLY in now.plans:  # an audience that names a recipient is what such a plan waits for
            continue
        more = Context(audience=dice.choice(AUDIENCES))
        narrower = replace(now, **{part: getattr(now, part).join(more)})
        assert access(narrower, label, arguments) <= access(now, label, arguments)


@given(chance)
def test_more_spent_never_widens_access(dice):
    for now, label, arguments in calls(dice):
        spent = {key: amount + dice.choice([1, 25]) for key, amount in now.spent.items()}
        assert access(replace(now, spent=spent), label, arguments) <= access(now, label, arguments)


@pytest.mark.parametrize("name", FURTHER)
@given(chance)
def test_of_two_limits_the_stricter_decides(name, dice):
    """So another limit never widens access, and a denial beats a review whatever their order."""
    for now, label, arguments in calls(dice):
        own, further = getattr(label, name), dice.choice(FURTHER[name])
        each, other, first, last = (
            access(now, replace(label, **{name: limits}), arguments)
            for limits in (own, further, further + own, own + further)
        )
        assert first == last == min(each, other)


@given(chance)
def test_a_changed_definition_never_widens_access(dice):
    for now, label, arguments in calls(dice):
        distrusted = access(replace(now, plans=()), label.distrusted(), arguments)
        assert distrusted <= access(now, label, arguments)


@given(chance)
def test_no_plan_beats_a_limit(dice):
    for now, label, arguments in calls(dice):
        clean = replace(now, context=now.context.without_taint(), plans=())
        if (verdict := decide(clean, label, arguments)).rule in LIMITS:
            planned = replace(now, context=now.context.join(TAINTED), plans=(ANY_CALL,))
            assert access(planned, label, arguments) <= ACCESS[verdict.decision] < ACCESS["allow"]


@given(chance)
def test_the_list_never_hides_a_tool_that_could_be_used(dice):
    for now, label, arguments in calls(dice):
        most = {None: 0, "review": 1, "direct": 2}[offer(now, label)]
        assert access(now, label, arguments) <= most
