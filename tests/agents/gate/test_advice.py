import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.gate.audience import Directory, Named, People, User, stated
from agents.gate.context import CLEAN, TAINTED, Context
from agents.gate.decision import Situation, decide
from agents.gate.label import Label
from agents.gate.limits import Earlier
from agents.gate.plan import Plan, fill

# Whatever a refusal must not repeat holds one of these.
WORD, NUMBER = "zqx", 7919
PEOPLE = People(User("ann"), Directory({"hr": Named((f"{WORD}@acme.test", "user:ann"))}))
FOR_HR = Context(audience=stated(frozenset(["hr"])))
LOOK = {"tool": "look", "same": ["order"], "result": {"total": {"min": "{{arguments.amount}}"}}}
REPLY = {"to": {"equals": "{{who}}"}, "amount": {"max": 50}}
BY_PLAN = {"when_tainted": "plan_or_block"}


def standing(rules, **values):
    return Plan("standing", fill(rules, values), rules)


@pytest.mark.parametrize(
    ("fields", "arguments", "now", "advice"),
    [
        ({"when_tainted": "block", "sibling": "draft"}, {}, Situation(TAINTED), "Use draft"),
        ({"when_tainted": "block"}, {}, Situation(TAINTED), "would work before the reading"),
        (BY_PLAN, {}, Situation(TAINTED), "no plan with a use left"),
        (
            BY_PLAN,
            {"to": "bo", "amount": 51},
            Situation(TAINTED, plans=(standing(REPLY, who="al"), standing(REPLY, who="bo"))),
            "nearest one if `amount` is at most 50.",
        ),
        (
            BY_PLAN,
            {"to": "bo", "cc": "eve"},
            Situation(TAINTED, plans=(Plan("declared", {"to": {"equals": "al"}}),)),
            "if `to` is as the plan says and it has no arguments but `to`.",
        ),
        ({"requires": [LOOK]}, {"order": 1}, Situation(CLEAN), "look with the same `order` first"),
        (
            {"requires": [LOOK]},
            {"order": 1, "amount": 9},
            Situation(CLEAN, earlier=[Earlier("look", {"order": 1}, {"total": 8})]),
            "`total` is at least this call's amount",
        ),
        (
            {"rules": [{"when": {"amount": {"above": 200}}, "then": "deny"}]},
            {"amount": 201},
            Situation(CLEAN),
            "denies a call in which `amount` is above 200",
        ),
        ({"budgets": [{"sum": "n", "max": 5}]}, {"n": "1"}, Situation(CLEAN), "`n` as a number"),
        ({"budgets": [{"sum": "n", "max": 5}]}, {"n": 6}, Situation(CLEAN), "A smaller amount"),
        ({"budgets": [{"max": 0, "window": "1h"}]}, {}, Situation(CLEAN), "A later call"),
        (
            {"recipient_arguments": ["to"], "when_outside": "block"},
            {"to": "eve@evil.test"},
            Situation(FOR_HR, people=PEOPLE),
            "before such a read, or read and send in a branch",
        ),
    ],
)
def test_a_refusal_says_what_would_work(fields, arguments, now, advice):
    verdict = decide(now, Label.parse(fields), arguments)
    assert verdict.decision == "deny"
    assert advice in verdict.reason


SECRET = f"{WORD}_pin"
NAMES = st.sampled_from(["to", "amount", SECRET, f"{SECRET}.part"])
SCALARS = st.sampled_from([WORD, f"{WORD}@evil.test", f"/{WORD}/a", NUMBER, "{{who}}", None])
KEYS = NAMES | st.just(f"{WORD}_made_up")
OBJECTS = st.dictionaries(KEYS, SCALARS | st.lists(SCALARS, max_size=2), max_size=4)
CONDITIONS = st.sampled_from(
    [
        {"max": "{{most}}"},
        {"above": 3},
        {"equals": "{{who}}"},
        {"one_of": ["{{arguments.to}}"], "any": True},
        {"min": f"{{{{arguments.{SECRET}}}}}"},
        {"not": {"one_of": [f"{WORD}@acme.test"]}},
        {"inside": "{{home}}/a"},
        {"within_audience": True},
    ]
)
TABLES = st.builds(
    lambda table, secret: {**table, **secret},
    st.dictionaries(NAMES, CONDITIONS, max_size=2),
    st.sampled_from([{}, {SECRET: {"below": NUMBER}}]),
)
THEN = st.sampled_from(["review", "deny"])
RULE = st.fixed_dictionaries({"when": TABLES, "then": THEN})
BUDGET = st.fixed_dictionaries({"max": st.just(0)}, optional={"sum": NAMES, "by": NAMES})
NEEDED = st.fixed_dictionaries(
    {"tool": st.just("look"), "same": st.lists(NAMES, max_size=1), "result": TABLES}
)
LABELS = st.fixed_dictionaries(
    {"secret_arguments": st.just([SECRET])},
    optional={
        "when_tainted": st.sampled_from(["block", "plan_or_block"]),
        "recipient_arguments": st.lists(NAMES, max_size=1),
        "rules": st.lists(RULE, max_size=1),
        "budgets": st.lists(BUDGET, max_size=1),
        "requires": st.lists(NEEDED, max_size=1),
    },
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(LABELS, OBJECTS, OBJECTS, TABLES, st.sampled_from([CLEAN, TAINTED, FOR_HR]))
def test_no_refusal_repeats_a_value_a_made_up_name_a_secret_or_a_member(
    fields, arguments, output, rules, context
):
    values = {"who": f"{WORD}2", "most": NUMBER + 0.5, "home": f"/{WORD}"}
    now = Situation(
        context,
        people=PEOPLE,
        values=values,
        plans=(standing(rules, **values), Plan("declared", {"to": {"equals": f"{WORD}3"}})),
        earlier=[Earlier("look", arguments, output)],
    )
    verdict = decide(now, Label.parse(fields), arguments)
    assert verdict.rule != "gate_error"
    assert WORD not in verdict.reason
    assert str(NUMBER) not in verdict.reason.replace(",", "")
