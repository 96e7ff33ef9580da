import pytest

from tests.support.plans import plan, ticket

IN_WORKSPACE = {"path": {"inside": "{{workspace}}/src", "except": [".env*"]}}


def stand(acme, arguments, expect=None):
    body = {"name": "it", "tool": "send_email", "arguments": arguments, "uses": 9}
    return acme.admin.post("/standing-plans", expect=expect, **body)


def decisions(run, *calls, tool="send_email"):
    return [run.call(tool, arguments).decision for arguments in calls]


def test_a_labels_blank_is_filled_from_the_start_of_the_conversation(acme):
    acme.label("write", low_risk_when=IN_WORKSPACE)
    heir = acme.agent.run(continues=ticket(acme.agent, workspace="/w/").id)
    paths = [{"path": each} for each in ("/w/src/a", "/w/a", "/w/src/.ENV")]
    assert decisions(heir, *paths, tool="write") == ["allow", "review", "review"]


@pytest.mark.parametrize("workspace", [None, "", "/", "/w/..", 7, ["/w"]])
def test_a_missing_or_unfit_value_counts_against_the_call(acme, workspace):
    acme.label("write", low_risk_when=IN_WORKSPACE)
    acme.label("calculate", rules=[{"when": IN_WORKSPACE, "then": "deny"}])
    run = ticket(acme.agent, workspace=workspace)
    assert run.call("write", {"path": "/src/a"}).decision == "review"
    assert run.call("calculate", {"path": "/elsewhere/a"}).rule == "argument_rule"


def test_a_blank_later_in_a_path_takes_one_name(acme):
    acme.label("write", low_risk_when={"path": {"inside": "/home/{{login}}"}})
    runs = [ticket(acme.agent, login=each) for each in ("al", "al/x", ".")]
    found = [run.call("write", {"path": "/home/al/x/a"}).decision for run in runs]
    assert found == ["allow", "review", "review"]


def test_a_value_that_looks_like_a_blank_stays_text(acme):
    text = "{{arguments.to}}"
    calls = {"to": "eve@evil.test"}, {"to": text}
    declared = acme.agent.run()
    plan(declared, {"to": {"equals": text}})
    declared.read()
    assert decisions(declared, *calls) == ["review", "allow"]
    stand(acme, {"to": {"equals": "{{who}}"}})
    assert decisions(ticket(acme.agent, who=text), *calls) == ["review", "allow"]
    acme.label("write", low_risk_when={"to": {"equals": "{{who}}"}})
    assert decisions(ticket(acme.agent, who=text), *calls, tool="write") == ["review", "allow"]


def test_a_standing_plan_can_compare_two_arguments(acme):
    stand(acme, {"to": {"one_of": ["al", "bo"]}, "cc": {"one_of": ["{{arguments.to}}", "{{who}}"]}})
    calls = [{"to": "al", "cc": each} for each in ("al", "cy", "bo")]
    assert decisions(ticket(acme.agent, who="cy"), *calls) == ["allow", "allow", "review"]
    assert decisions(ticket(acme.agent, who="{{arguments.cc}}"), calls[2]) == ["review"]


@pytest.mark.parametrize(
    "rule",
    [
        {"any": True, "links_to": ["acme.test"]},
        {"not": {"equals": "eve"}},
        {"equals": "{{arguments.to}}"},
        {"equals": "{{arguments.body}}"},
    ],
)
def test_an_argument_that_no_test_bounds_is_open(acme, rule):
    acme.label("send_email", open_arguments=["body"])
    rules = {"to": rule, "body": {"any": True}}
    assert stand(acme, rules, expect=400).code == "argument_not_open"
    assert stand(acme, {**rules, "to": {**rule, "one_of": ["al"]}}).live


def test_a_declared_plan_is_told_that_it_has_no_blanks(acme):
    assert "has no blanks" in plan(acme.agent.run(), IN_WORKSPACE, expect=400).detail


def test_braces_that_are_no_blank_stay_text_in_a_low_risk_condition(acme, tainted):
    acme.label("write", low_risk_when={"text": {"one_of": ["Dear {{ name }}"]}})
    assert tainted.call("write", {"text": "Dear {{ name }}"}).decision == "allow"
