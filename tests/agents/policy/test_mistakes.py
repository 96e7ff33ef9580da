"""A mistake in a policy file names its line and the nearest right spelling."""

import pytest

from agents.errors import Invalid
from agents.gate.audience import Named
from agents.policy.checks import Surroundings, check
from agents.policy.file import read_policy
from agents.policy.value import AgentSettings, Policy
from agents.tomlfile.lines import Lines

START = """\
# [tools.send] then = "reveiw" is only a comment
[tools.look_up_order]
audience = ["user"]
[tools.send]
source = false
open_arguments = ["body"]
"""
TENANT = Surroundings(
    Policy({"staff": Named(("*@acme.test",))}, agents={"helpdesk": AgentSettings()}),
    tools=["registered"],
    groups=["finance"],
)
PLAN = '[plans.p]\ntool = "send"\n'


def checked(text):
    return check(read_policy((START + text).encode()), TENANT)


def marked_line(text):
    return START.count("\n") + text[: text.index("#!")].count("\n") + 1


# The line of each mistake ends with #!.
MISTAKES = [
    ("[audience] #!", "Did you mean audiences?"),
    ("[plan.p] #!", "Did you mean plans?"),
    ('when_tainted = "blok" #!', "Did you mean block?"),
    ('audience = [\n"user",\n"Staf", #!\n]', "Did you mean staff?"),
    ('publishes_to = [\n"a@b.test",\n"pubic", #!\n]', "Did you mean public?"),
    ('audience = [\n"user",\n"a@@b.test", #!\n]', "a@@b.test"),
    ('reads = [\n"a",\n"b c", #!\n]', "'b c'"),
    ('rules = [\n{ then = "deny" },\n{ then = "reveiw" }, #!\n]', "Did you mean review?"),
    ('rules = [\n{ then = "deny" },\n{ group = "finance" }, #!\n]', "then: is missing"),
    ('[[tools.send.rules]]\nthen = "deny"\n[[tools.send.rules]]\nThn = "deny" #!', "mean then?"),
    (
        '[[tools.send.rules]]\nthen = "deny"\n[tools.send.rules.when."a.b"]\nmin = 1\nabov = 2 #!',
        "Did you mean above?",
    ),
    ('low_risk_when.a.min = 1\nlow_risk_when.b.insde = "/a" #!', "Did you mean inside?"),
    ('budgets = [\n{ max = 1 },\n{ max = 1, per = "users" }, #!\n]', "Did you mean user?"),
    ('requires = [\n{ tool = "lookup_order" }, #!\n]', "Did you mean look_up_order?"),
    ('[audiences]\nhr = [\n"a@b.test",\n"staf", #!\n]', "Did you mean staff?"),
    ('[audiences]\nhr = [\n"a@b.test",\n"a b", #!\n]', "'a b'"),
    ('[audiences.hr]\nmembers = [\n"a@b.test",\n"staf", #!\n]', "Did you mean staff?"),
    ('[audiences.hr]\nmembers = []\nadress = "a@b.test" #!', "Did you mean address?"),
    ('[audiences]\nhr = "a@b.test" #!', "must be a list"),
    ("[audiences]\npublic = [] #!", "is reserved"),
    ('[audiences]\nhr = ["hr"] #!', "cannot contain itself"),
    ('[plans.p]\narguments = {}\ntool = "sendd" #!', "Did you mean send?"),
    ('[plans.p]\narguments = {}\ntool = "registered" #!', "Label it"),
    ('[plans.p] #!\ntool = "send"', "arguments: is missing"),
    (PLAN + "arguments = {}\nuse = 2 #!", "Did you mean uses?"),
    (PLAN + "arguments = {}\nuses = 0 #!", "from 1 to 1000"),
    (PLAN + 'arguments = {}\nexpires_at = "soon" #!', "a date or a time"),
    (PLAN + "arguments.a.equals = 1\narguments.b.equals = 2027-01-01 #!", "in quotes"),
    (PLAN + "[plans.p.arguments.to]\nmin = 1\none_off = [1] #!", "Did you mean one_of?"),
    (PLAN + "arguments.to.equals = 1\narguments.bodi.any = true #!", "Did you mean body?"),
    ('always_review = true\n[plans.p]\ntool = "send" #!\narguments = {}', "whatever is planned"),
    ("[agents.a]\nobserve = true #!", "Did you mean observe_mode?"),
    ("[agents]\na = { writers = 'outsider' } #!", "Did you mean outsiders?"),
    ('[agents." "] #!', "printable characters"),
]
DOUBTS = [
    ('rules = [{ then = "review", group = "finanse" }] #!', "Did you mean finance?"),
    ('budgets = [{ max = 1, then = "review", group = "legal" }] #!', "the group legal is new"),
    ('requires = [{ tool = "check_stock" }] #!', "Every call to send is denied until"),
    ("[agents.helpdsk] #!", "Did you mean helpdesk?"),
    (PLAN + 'arguments = {}\nagent = "Helpdesk" #!', "Did you mean helpdesk?"),
    (PLAN + "arguments = {}\nexpires_at = 2020-01-01 #!", "has expired"),
    ("[audiences]\nhr = [] #!", "no members"),
    (
        'requires = [{ tool = "crm" }]\n[tools.crm]\n'
        + PLAN
        + "arguments.to.within_audience = true #!",
        "can never hold after crm",
    ),
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(("text", "advice"), MISTAKES)
def test_a_mistake_names_its_line_and_what_would_be_right(text, advice, line_end):
    with pytest.raises(Invalid) as refusal:
        checked(text.replace("\n", line_end))
    assert advice in refusal.value.detail
    assert refusal.value.detail.endswith(f" See line {marked_line(text)}.")


@pytest.mark.parametrize(("text", "advice"), DOUBTS)
def test_what_is_only_suspicious_gets_a_warning(text, advice):
    (warning,) = checked(text)
    assert advice in warning
    assert warning.endswith(f" See line {marked_line(text)}.")


def test_what_the_tenant_has_needs_no_place_in_the_file():
    text = """
    audience = ["staff"]
    requires = [{ tool = "registered" }]
    rules = [{ then = "review", group = "finance" }]
    [plans.p]
    tool = "send"
    agent = "helpdesk"
    arguments.to.within_audience = true
    """
    assert checked(text) == []


def test_no_string_or_date_is_taken_for_structure():
    text = (
        'a = """\n[b]\nc = \\""""\n'
        "d = '''\n[b] # '' ''''\n"
        'e = [1979-05-27 07:32:00.5Z, "]#\\"", -1.5e+3,\n  [{}, { f = 1 }]]\n'
        '[ "\\u0062" ]\n'
        "c = 1"
    )
    paths = [("d",), ("e", 2), ("e", 3, 1, "f"), ("b",), ("b", "c"), ("z",)]
    assert [Lines(text).find(path) for path in paths] == [4, 6, 7, 8, 9, None]


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        ("{\n  a = 1 }", "must stay on one line"),
        ("{ a = 1, # and\n  b = 2 }", "must stay on one line"),
        ("low", "straight quotes"),
        ("“low”", "straight quotes"),
        ("False", "lower case"),
    ],
)
def test_a_common_syntax_error_is_explained(value, advice):
    with pytest.raises(Invalid, match=f"line 2, .*{advice}"):
        read_policy(f"[tools.a]\nsource = {value}".encode())
