"""The label form's audiences, rules, budgets, prerequisites and conditions."""

import json
import re

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from agents import audiences
from agents.gate.audience import Named
from agents.gate.grammar import TESTS
from agents.gate.label import FIELDS, Label, LabelError
from agents.gate.sentences import PHRASES
from agents.tools import registry
from console.pages.tools.controls import control
from tests.console.pages.filling import form_on
from tests.support.pages import refused
from tests.support.tools import condition, opened, register, rows, tool

PAY = "tools/tool/pay/"
SCHEMA = {"type": "object", "properties": {name: {} for name in ("to", "cc", "amount", "order")}}

TRICKY = [
    "1",
    "true",
    "null",
    "",
    " a",
    "a, b",
    '"a"',
    "[1]",
    "{a}",
    "1e999",
    "a\nb",
    "\u200b",
    "é",
]
texts = st.sampled_from(TRICKY) | st.text('a1 ,"\\[.-', max_size=5)
numbers = st.integers(-5, 10**12) | st.sampled_from([1.0, 0.1, 1e-7, -2.5])
blanks = st.sampled_from(["{{limit}}", "{{arguments.amount}}"])
scalars = texts | numbers | st.booleans() | blanks
values = scalars | st.lists(scalars, max_size=2) | st.dictionaries(texts, scalars, max_size=1)
folders = st.sampled_from(["/a/b", "/a/b, c", "/a/ b ", "{{workspace}}", "{{workspace}}/out"])
words = st.sampled_from(["git", "status", "a b", "1", "x,y", "-n"])


def some(of):
    return st.lists(of, min_size=1, max_size=3)


def table(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional).filter(bool)


tests = st.one_of(
    table({"equals": values}),
    table(one_of=some(values) | blanks, subset_of=some(scalars) | blanks),
    table(min=st.integers(-9, 0) | blanks, max=st.just(9.5), above=st.just(-1), below=st.just(7)),
    table({"inside": folders | some(folders)}),
    table({"inside": st.just("/a"), "except": st.just("/a/b") | some(st.just("/a/b, c"))}),
    table({"runs": some(some(words))}),
    table({"links_to": st.lists(st.just("a.test"), max_size=1)}, any=st.just(True)),
    table({"within_audience": st.just(True)}),
    table({"empty": st.just(True)}),
)
tests = st.recursive(tests, lambda inner: table({"not": inner}, max=st.just(99)), max_leaves=2)
names = st.sampled_from(["amount", "a.b", "1"])
conditions = st.dictionaries(names, tests, min_size=1, max_size=2)
then = st.sampled_from(["review", "deny"])
entries = st.sampled_from(["user", "*@a.test", "o'neil@a.test", "user:U-1", 'user:Diaz, "Ana"'])
people = st.lists(entries, max_size=3, unique=True)
labels = table(
    audience=people,
    publishes_to=people,
    recipient_arguments=some(names),
    low_risk_when=conditions,
    rules=some(table({"then": then}, when=conditions)),
    budgets=some(
        table(
            {"max": st.sampled_from([0, 1, 1000])},
            sum=names,
            by=names,
            per=st.just("user"),
            window=st.just("24h"),
            then=then,
        )
    ),
    requires=some(table({"tool": st.just("search")}, same=some(names), result=conditions)),
)


def exactly(value):
    """Python alone takes 1, 1.0 and True for the same."""
    return json.dumps(value, sort_keys=True)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(conditions)
def test_any_condition_comes_back_from_its_controls_unchanged(written):
    try:
        stored = Label.parse({"rules": [{"when": written, "then": "deny"}]}).rules[0].when
    except LabelError:
        assume(False)
    field = control("low_risk_when", FIELDS["low_risk_when"])
    assert exactly(field.clean(field.prepare_value(stored))) == exactly(stored)


@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(labels)
def test_whatever_a_file_says_survives_opening_and_saving_the_form(acme, staff, written):
    try:
        label = Label.parse(written)
    except LabelError:
        assume(False)
    registry.import_labels(actor=acme.operator, labels={"x": label})
    assert "Nothing changed" in form_on(staff.get("tools/tool/x/"), "Save label").send().words
    assert exactly(tool(acme, "x").label.as_fields()) == exactly(label.as_fields())


def test_the_menu_has_every_test_of_the_grammar():
    assert {*PHRASES, "not"} == TESTS.keys()


def test_an_admin_builds_every_limit_from_controls(acme, staff):
    audiences.save(actor=acme.operator, audiences={"hr": Named(("hana@acme.test",))})
    when = [condition("amount", "above", "200"), condition("order", "one_of", '1, "1", one')]
    total = [condition("total", "min", "{{arguments.amount}}")]
    page = staff.post(
        PAY,
        opened(staff, "pay")
        | {"audience_answer": "listed", "audience": "HR, user", "publishes_to_answer": "nobody"}
        | rows("rules", {"when": when, "then": "review", "group": "finance"})
        | rows("budgets", {"sum": "amount", "max": "1000", "per": "user", "then": "deny"})
        | rows("requires", {"tool": "search", "same": "order", "result": total}),
    )
    saved = tool(acme, "pay").label
    assert (saved.audience, saved.publishes_to) == (("hr", "user"), ())
    assert saved.rules[0].when == {"amount": {"above": 200}, "order": {"one_of": [1, "1", "one"]}}
    for sentence in (
        "Only hr and the run's user may learn its output.",
        "A call tells nobody anything.",
        'amount is above 200 and order is one of 1, "1", "one" waits for review by the group',
        "amount may add up to at most 1,000 for each user. A call beyond that is denied.",
        "with the same order, and with an output in which total is at least this call's amount.",
        "Nobody is in the group finance",
    ):
        assert sentence in page.words


BUDGET = {"max": "5", "per": "user", "then": "deny"}


@pytest.mark.parametrize(
    ("sent", "at_fault"),
    [
        (rows("budgets", BUDGET, BUDGET | {"max": "lots"}), "budgets-1-max"),
        (rows("budgets", BUDGET | {"window": "a day"}), "budgets-0-window"),
        (rows("rules", {"when": [condition("amount", "above", "5")]}), "rules-0-then"),
        (
            rows("rules", {"when": [condition("amount", "above", "x")], "then": "deny"}),
            "rules-0-when-0-value",
        ),
        (rows("low_risk_when", condition("a b", "equals", "1")), "low_risk_when-0-argument"),
        (rows("low_risk_when", condition("a", "equals", "[" * 5000)), "low_risk_when-0-value"),
        (rows("low_risk_when", *[condition("a", "equals", "1")] * 2), "low_risk_when-1-test"),
        (
            rows("low_risk_when", condition("a", "max", "1"), condition("a", "min", "2")),
            "low_risk_when-0-value",
        ),
        (rows("low_risk_when", condition("a", "except", ".git")), "low_risk_when-0-value"),
        (rows("requires", {"same": "order"}), "requires-0-tool"),
        ({"audience_answer": "listed"}, "audience"),
        ({"audience_answer": "listed", "audience": "pubic"}, "audience"),
        ({"publishes_to_answer": "listed", "publishes_to": "a@"}, "publishes_to"),
    ],
)
def test_a_mistake_is_marked_at_its_control_and_nothing_typed_is_lost(acme, staff, sent, at_fault):
    page = staff.post(PAY, opened(staff, "pay") | sent, expect=400)
    assert re.findall(r'class="error" id="id_(.*?)_error"', page.html) == [at_fault]
    kept = form_on(page, "Save label")
    assert all(kept[name] == text for name, text in sent.items() if isinstance(text, str))
    assert tool(acme, "pay").label_version == 1


def test_too_many_rows_are_refused(staff):
    page = staff.post(PAY, opened(staff, "pay") | rows("budgets", *[BUDGET] * 21), expect=400)
    assert "at most 20" in page.words


def test_a_rule_that_a_colleague_added_is_merged_with_mine(acme, staff):
    form = form_on(staff.get(PAY), "Save label")
    acme.label("pay", rules=[{"when": {"amount": {"above": 9}}, "then": "deny"}])
    page = refused(form, **rows("rules", {"then": "review"}))
    assert "Argument rules Nothing amount is above 9 Is denied" in page.words
    form_on(page, "Save label").send()
    assert [rule.then for rule in tool(acme, "pay").label.rules] == ["deny", "review"]


@pytest.mark.parametrize(
    ("label", "warning"),
    [
        ({"recipient_arguments": ["cc"]}, "Nobody checks who is in to."),
        ({"recipient_arguments": ["to", "ccc"]}, "no argument ccc. Did you mean cc?"),
        ({"budgets": [{"sum": "amont", "max": 1}]}, "no argument amont. Did you mean amount?"),
        ({"rules": [{"when": {"ordr": {"equals": 1}}, "then": "deny"}]}, "Did you mean order?"),
        ({"requires": [{"tool": "serch"}]}, "No tool is named serch. Did you mean search?"),
        (
            {"requires": [{"tool": "search", "result": {"a": {"min": "{{arguments.sum}}"}}}]},
            "has no argument sum",
        ),
        (
            {"audience": [], "low_risk_when": {"to": {"within_audience": True}}},
            "that condition never holds",
        ),
        (
            {
                "requires": [{"tool": "read_inbox"}],
                "low_risk_when": {"to": {"within_audience": True}},
            },
            "holds only if the results of read_inbox state an audience",
        ),
    ],
)
def test_a_doubtful_limit_gets_a_warning(acme, staff, label, warning):
    register(acme, "post", parameters=SCHEMA)
    acme.label("post", **label)
    assert warning in staff.get("tools/tool/post/").words


def test_a_budget_and_a_rule_are_built_in_a_browser(acme, browse):
    page = browse(PAY)
    page.get_by_role("button", name="Add a budget").click()
    page.keyboard.type("amount")  # the focus is in the new row
    page.keyboard.press("Tab")
    page.keyboard.type("1000")
    page.get_by_role("button", name="Add a budget").click()
    page.keyboard.type("fee")
    page.get_by_role("button", name="Remove this budget").last.click()
    page.get_by_role("button", name="Add a rule").click()
    rule = page.get_by_role("group", name="Rule", exact=True)
    page.keyboard.type("amount")
    rule.get_by_role("combobox", name="Test").select_option("above")
    rule.get_by_role("textbox", name="Value").fill("200")
    rule.get_by_role("combobox", name="Then the call").select_option("review")
    rule.get_by_role("textbox", name="Value").press("Enter")
    page.get_by_text("Saved as version 2.").wait_for()
    saved = tool(acme, "pay").label.as_fields()
    assert saved["rules"] == [{"when": {"amount": {"above": 200}}, "then": "review"}]
    assert [(each["sum"], each["max"]) for each in saved["budgets"]] == [("amount", 1000)]
