import pytest

from agents.gate.arguments import is_high_risk
from agents.gate.conditions import Outcome, evaluate
from agents.gate.label import Label, LabelError
from agents.gate.plan import PlanError, check_rules, matches


@pytest.mark.parametrize(
    ("condition", "holding", "failing", "unreadable"),
    [
        ({"equals": 1}, [1, 1.0], [2, 1.5], [True, "1", [1], None]),
        ({"equals": {"a": [0]}}, [{"a": [0.0]}], [{"a": [False]}, {}], [[0]]),
        ({"one_of": ["x", 2**60]}, ["x"], ["X", 0], [False, ["x"], object()]),
        ({"subset_of": ["x", "y"]}, [["y", "x"]], [[], ["z"], ["x", "x"]], ["x"]),
        ({"min": 0, "max": 5}, [0, 5.0], [-1, 5.01], [True, "3", [3]]),
        ({"inside": "/s"}, ["/s/a"], ["/s", "/sa/b"], ["/s/../a", "/s/%2e", 7, ["/s/a"]]),
        ({"empty": True}, [None, "", [], {}], [" ", [""]], [0, False]),
        ({"any": True}, [None, 0, ["x"]], [], []),
    ],
)
def test_a_condition_holds_fails_or_is_unreadable(condition, holding, failing, unreadable):
    for outcome, values in zip(Outcome, (holding, failing, unreadable), strict=True):
        assert [evaluate(condition, [value]) for value in values] == [outcome] * len(values)


def test_the_worst_value_decides_and_a_missing_one_is_unreadable():
    outcomes = [evaluate({"equals": 1}, values) for values in ([1, 1], [1, 2], [2, "1"], [])]
    assert outcomes == [Outcome.HOLDS, Outcome.FAILS, Outcome.UNREADABLE, Outcome.UNREADABLE]


@pytest.mark.parametrize(
    ("name", "arguments", "by_label", "by_plan"),
    [
        ("n", {"n": 1.0}, True, True),
        ("n", {"n": True}, False, False),
        ("n", {"n": [1]}, True, False),
        ("a.n", {"a.n": 1}, True, True),
        ("a.n", {"a": {"n": 1}}, True, False),
    ],
)
def test_only_a_label_enters_lists_and_objects(name, arguments, by_label, by_plan):
    rules = {name: {"one_of": [1]}}
    assert is_high_risk(Label.parse({"low_risk_when": rules}), arguments) != by_label
    assert matches(rules, Label(), arguments) == by_plan


@pytest.mark.parametrize(
    "condition",
    [{"equals": 1}, {"min": 0, "max": 1}, {"any": True}, {"one_of": [1.5]}, {"one_of": [[1]]}],
)
def test_a_label_refuses_conditions_that_only_plans_take(condition):
    check_rules({"a": condition})
    with pytest.raises(LabelError):
        Label.parse({"low_risk_when": {"a": condition}})


@pytest.mark.parametrize(
    "condition", [{"inside": "/s"}, {"equals": 1, "any": True}, {"min": 0}, {"any": 1}, {}]
)
def test_a_plan_refuses_a_folder_and_malformed_conditions(condition):
    with pytest.raises(PlanError):
        check_rules({"a": condition}, blanks=True)
