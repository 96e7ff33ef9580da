import pytest

from agents.gate.label import Label
from agents.gate.plan import Plan, fill, first_match, matches

LABEL = Label(open_arguments=("a",))


@pytest.mark.parametrize(
    ("rule", "fitting", "straying"),
    [
        ({"equals": 1}, [1, 1.0], [True, "1", [1], None]),
        ({"equals": "a@b.test"}, ["a@b.test"], ["A@b.test", "\u0430@b.test", "a@b.test "]),
        ({"equals": {"x": [0]}}, [{"x": [0]}], [{"x": [False]}, {"x": [0], "y": 1}]),
        ({"one_of": ["x", 0]}, ["x", 0], [False, ["x"], "xx"]),
        ({"subset_of": ["x", "y"]}, [["y"], ["y", "x"]], [[], "x", ["x", "z"], ["x", "x"]]),
        ({"min": 0, "max": 5}, [0, 4.5, 5], [-1, 5.01, True, "3", None, [3]]),
        ({"empty": True}, [None, "", []], [0, False, " ", [""]]),
    ],
)
def test_a_rule_takes_only_what_it_says(rule, fitting, straying):
    taken = [v for v in (*fitting, *straying) if matches({"a": rule}, LABEL, {"a": v})]
    assert repr(taken) == repr(fitting)
    assert matches({"a": rule}, LABEL, {}) == ("empty" in rule)


def test_the_tightest_plan_is_used_first():
    plans = [Plan("loose", {"a": {"any": True}}), Plan("tight", {"a": {"equals": 1}})]
    assert [first_match(plans, LABEL, {"a": a}).id for a in (1, 2)] == ["tight", "loose"]
    assert first_match(plans, LABEL.distrusted(), {"a": 2}) is None


def test_a_blank_is_filled_once_and_only_by_a_value_that_suits_it():
    rules = {"a": {"min": 0, "max": "{{total}}"}, "b": {"equals": ["{{who}}"]}}
    filled = fill(rules, {"total": 9, "who": "{{total}}"})
    assert filled == {"a": {"min": 0, "max": 9}, "b": {"equals": ["{{total}}"]}}
    assert fill(rules, {"total": "9", "who": "x"}) is None
    assert fill(rules, {"total": 9}) is None
