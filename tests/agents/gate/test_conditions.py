import pytest

from agents.errors import Invalid
from agents.gate.arguments import is_high_risk
from agents.gate.conditions import Outcome, Scope, all_apply, all_hold, blanks_in, evaluate, uses
from agents.gate.label import Label, LabelError
from agents.gate.plan import check_rules, matches

NAN = float("nan")
CASES = [
    ({"equals": 1}, [1, 1.0], [2, 1.5], [True, "1", [1], None]),
    ({"equals": {"a": [0]}}, [{"a": [0.0]}], [{"a": [False]}, {}], [[0], {"A": ["0"]}]),
    ({"one_of": ["x", 2**60]}, ["x"], ["y", 0], ["X", False, ["x"], object()]),
    (
        {"equals": "main café"},
        ["main café"],
        ["main cafés"],
        ["MAIN CAFÉ", " main  café\n", "main cafe\u0301", "\uff4dain ca\u200bfé", "ma\u0131n café"],
    ),
    (
        {"one_of": ["a", 7, True]},
        [7],
        ["8"],
        ["7", " 07.0", "0" * 20 + "7", "\uff17", "TRUE", "'a'", "a."],
    ),
    ({"equals": "b@a.test"}, [], ["ab@a.test"], ["Bo <b@a.test>", "c@a.test,b@a.test"]),
    ({"subset_of": ["x", "y"]}, [["y", "x"]], [["z"], ["x", "z"]], ["x", [], ["x", "x"], ["X"]]),
    ({"min": 0, "max": 5}, [0, 5.0], [-1, 5.01], [True, "3", [3], NAN]),
    ({"min": 0}, [0, 10**400], [-0.1], [float("inf")]),
    ({"above": 0, "below": 5}, [0.1, 4], [0, 5], [{"value": 3}]),
    ({"empty": True}, [None, "", [], {}], ["x", ["x"], [0]], [0, False, " ", [""], "\u200b"]),
    ({"any": True}, [None, 0, ["x"]], [], []),
    ({"any": True, "max": 5}, [None, [], 5], [6], ["5", ""]),
    ({"not": {"one_of": ["x"]}}, ["y"], ["x"], ["X", 1]),
    ({"max": 5, "not": {"equals": 3}}, [2], [3, 6], ["2"]),
    (
        {"inside": ["/s/t", "/u"]},
        ["/s/t/a", "/u/./a//b", "/u/*"],
        ["/s/ta/b", "/s/a", "/etc"],
        [
            *(
                "/s/t/../a",
                "/x/\uff0e\uff0e/u/a",
                "/u\uff0fa",
                "/u/%2e",
                7,
                ["/u/a"],
                "u/a",
                "~/a",
                "",
                " /u/a",
                "file:///u/a",
            ),
            *("/u", "/u/", "/s", "/", "//u/a", "/U/a", "/u./a", "/\uff55/a", "/?/a", "/{u,v}/a"),
        ],
    ),
    ({"inside": "scratch"}, ["scratch/a", "./scratch/a"], [], ["/scratch/a", "other/a"]),
    (
        {"inside": "/.env/w", "except": [".git", ".env*", "ci/keys", "/.env/w/a/b"]},
        ["/.env/w/.github/x", "/.env/w/x.env", "/.env/w/ci/x", "/.env/w/c/a/b"],
        ["/.env/w/.git", "/.env/w/x/.git/y", "/.env/w/.env.local", "/.env/w/x/ci/keys/k"],
        [
            f"/.env/w/{path}"
            for path in (
                ".GIT/x",
                ".git./x",
                ".g\u200cit",
                ".git::$X",
                "GIT~1/x",
                ".gi?",
                "a",
                "ci",
            )
        ],
    ),
]


@pytest.mark.parametrize(("condition", "holding", "failing", "unreadable"), CASES)
def test_a_condition_holds_fails_or_is_unreadable(condition, holding, failing, unreadable):
    for outcome, values in zip(Outcome, (holding, failing, unreadable), strict=True):
        assert [each for each in values if evaluate(condition, [each]) is not outcome] == []
        opposite = {evaluate({"not": condition}, [each]).negated() for each in values}
        assert opposite <= {outcome}


@pytest.mark.parametrize(
    "condition", [case[0] for case in CASES if 2**60 not in case[0].get("one_of", ())]
)
def test_labels_and_plans_take_the_same_conditions(condition):
    table = {"a": condition}
    check_rules(table)
    check_rules(table, blanks=True)
    fields = {
        "low_risk_when": table,
        "rules": [{"when": table, "then": "deny"}],
        "requires": [{"tool": "look", "result": table}],
    }
    assert Label.parse(fields).as_fields().items() >= fields.items()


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
    ("conditions", "arguments", "loosens", "tightens"),
    [
        ({"n": {"above": 200}}, {"n": 201}, True, True),
        ({"n": {"above": 200}}, {"n": 200}, False, False),
        ({"n": {"above": 200}}, {}, False, True),
        ({"n": {"above": 200}}, {"n": [150, 150]}, False, True),
        ({"n": {"above": 200}}, {"n": 1, "N": 500}, False, True),
        ({"a.n": {"above": 200}}, {"a": [{"n": 1}, {"n": 2}]}, False, False),
        ({"a.n": {"above": 200}}, {"a": [{"n": 1}, {"n": 201}]}, False, True),
        ({"a.n": {"above": 200}}, {"a": [{"n": 1}, {}]}, False, True),
        ({"a.n": {"above": 200}}, {"a": []}, False, True),
        ({"n": {"above": 200, "any": True}}, {}, True, False),
        ({"n": {"above": 200, "any": True}}, {"N": 500}, False, True),
        ({"n": {"above": 200}, "m": {"equals": "x"}}, {"m": "y"}, False, False),
        ({"to": {"not": {"one_of": ["x", "y"]}}}, {"to": ["x", "y"]}, False, False),
        ({"to": {"not": {"one_of": ["x", "y"]}}}, {"to": ["x", "z"]}, False, True),
        ({"to": {"subset_of": ["x", "y"]}}, {"to": ["x"]}, True, True),
        ({"to": {"equals": ["x", "y"]}}, {"to": ["x", "y"]}, True, True),
        ({"bcc": {"not": {"empty": True}}}, {}, False, False),
        ({"bcc": {"not": {"empty": True}}}, {"bcc": ["", "x"]}, True, True),
        ({"c": {"runs": [["git", "push"]]}}, {"c": ["git", "push"]}, False, True),
        ({"to": {"within_audience": True}}, {"to": "?"}, False, True),
    ],
)
def test_a_doubt_counts_against_the_call(conditions, arguments, loosens, tightens):
    assert all_hold(conditions, arguments, Scope()) == loosens
    assert all_apply(conditions, arguments, Scope()) == tightens


def test_a_negated_test_or_blank_still_needs_its_facts():
    conditions = {"a": {"not": {"within_audience": True, "inside": "{{home}}/{{arguments.b}}"}}}
    assert uses(conditions, "within_audience")
    assert not uses(conditions, "runs")
    assert blanks_in(conditions) == ["home"]


@pytest.mark.parametrize(
    ("condition", "error"),
    [
        ({}, "a: must be a table of tests"),
        (5, "a: must be a table of tests"),
        ({"abov": 1}, "a.abov: no such test. Did you mean above?"),
        ({"gte": 1}, "a.gte: no such test. Did you mean min?"),
        ({"not": {"One_Of": [1]}}, "a.not.One_Of: no such test. Did you mean one_of?"),
        ({"zzz": 1}, "a.zzz: no such test. The tests are equals, "),
        ({"any": 1}, "a.any: must be true"),
        ({"max": "5"}, "a.max: must be a number"),
        ({"max": NAN}, "a.max: must be a number"),
        ({"min": 2, "max": 1}, "a.min: leaves no number"),
        ({"above": 1, "max": 1}, "a.above: leaves no number"),
        ({"one_of": []}, "a.one_of: must be a list of one or more"),
        ({"inside": "/"}, "a.inside: must be a folder"),
        ({"inside": ["{{w}}/../x"]}, "a.inside: must be a folder"),
        ({"except": [".git"]}, "a.except: needs inside"),
        ({"inside": "/s", "except": ["**/.git"]}, "a.except: must be a list of names"),
        ({"links_to": ["https://a.test"]}, "a.links_to: must be a list of ASCII hosts"),
        ({"runs": ["git", "status"]}, "a.runs: must be a list of commands"),
        ({"runs": [[]]}, "a.runs: must be a list of commands"),
        ({"equals": "Dear {{name}}"}, "a.equals: a blank is a whole value"),
        ({"not": {"not": {"not": {"not": {"min": 1}}}}}, "is nested more than 3 deep"),
    ],
)
def test_a_malformed_condition_names_the_test_at_fault(condition, error):
    with pytest.raises(Invalid) as by_plan:  # NaN keeps the code that it has in any other field
        check_rules({"a": condition}, blanks=True)
    with pytest.raises(LabelError) as by_label:
        Label.parse({"rules": [{"when": {"a": condition}, "then": "deny"}]})
    assert error in by_plan.value.detail
    at_fault = by_plan.value.detail.removeprefix("arguments.")
    assert by_label.value.detail == f"rules.1.when.{at_fault}"
