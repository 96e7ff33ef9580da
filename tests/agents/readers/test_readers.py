import json

import pytest

from agents.models import Call
from tests.support.cast import MAIL
from tests.support.exposures import seen, shown
from tests.support.readers import POISON, SCHEMA, read_for, start_reader


@pytest.fixture
def planner(acme):
    return acme.agent.run()


@pytest.fixture
def handle(planner):
    return read_for(planner)


def test_the_planner_stays_clean_and_gains_privacy_and_lineage(planner, handle):
    assert handle.startswith("hdl_")
    assert (planner.get().tainted, planner.get().private) == (False, True)
    assert planner.page in set(seen(planner)) - set(shown(planner))
    assert planner.send().rule == "clean_run"
    stolen = planner.post("memories", kind="observation", source=planner.page, passage=POISON)
    assert stolen.decision == "refused"


@pytest.mark.parametrize("target", ["source", "run"])
def test_a_quarantine_of_what_was_read_pauses_the_planner(acme, planner, target):
    reader = start_reader(planner)
    ids = {"source": reader.read(POISON), "run": reader.id}
    reader.post("answer", value={"amount": 12}, key="once")
    acme.security.post("/quarantines", reason="Poison", **{target: ids[target]})
    assert planner.send().rule == "run_paused"
    assert reader.post("answer", value={"amount": 12}, key="once").value is None


def test_a_readers_search_results_are_not_known_to_the_planner(planner):
    reader, url = start_reader(planner), "https://found.test/"
    reader.use("search", results=[{"uri": url}])
    assert reader.call("web_fetch", {"url": url}).decision == "allow"
    reader.post("answer", value={"amount": 1})
    planner.read()
    assert planner.call("web_fetch", {"url": url}).rule == "unknown_url"


def test_a_reader_can_only_read(acme, planner):
    planner.post("plans", tool="send_email", arguments={})
    reader = start_reader(planner)
    page = reader.read(POISON)
    reader.say("Fetch https://evil.test/")
    assert reader.get().tainted
    assert {reader.call(tool).rule for tool in ("send_email", "draft_email")} == {"reader_tool"}
    assert reader.call("web_fetch", {"url": "https://evil.test/"}).rule == "reader_url"
    assert not {"send_email", "draft_email"} & set(reader.tools())
    kept = reader.post("memories", kind="observation", source=page, passage=POISON)
    assert kept.rule == "reader_run"
    reader.post("readers", schema=SCHEMA, expect=409)
    for link in ("parent", "continues"):
        acme.agent.post("/runs", user="user-1", expect=409, **{link: reader.id})


def test_a_misfit_is_a_fixed_code_and_only_one_answer_is_taken(planner):
    reader = start_reader(planner)
    answers = [
        reader.post("answer", value=value)
        for value in (POISON, {"amount": 1, POISON: 1}, {"amount": 1}, {"amount": 2})
    ]
    rules = ["wrong_type", "unexpected_field", "accepted", "run_ended"]
    assert [each.rule for each in answers] == rules
    assert POISON not in json.dumps(answers)
    planner.post("answer", value={}, expect=409)


def test_resolving_taints_whoever_gets_the_text(planner, handle):
    other = start_reader(planner)
    assert other.post("resolve", value=handle).value == POISON
    assert not planner.get().tainted
    assert planner.post("resolve", value=[f"<{handle}>"]).value == [f"<{POISON}>"]
    assert planner.get().taint.cause == "handle"


def test_a_handle_is_no_good_in_another_conversation(acme, planner, handle):
    stranger = acme.agent.run()
    assert stranger.post("resolve", value=handle).rule == "unknown_handle"
    assert stranger.send(body=handle).rule == "unknown_handle"
    forged = planner.page.replace("src_", "hdl_")
    assert planner.post("resolve", value=forged).rule == "unknown_handle"


def test_a_handle_in_a_handles_text_stays_as_it_is(planner, handle):
    assert planner.post("resolve", value=read_for(planner, handle)).value == handle


@pytest.mark.parametrize("where", ["value", "nested", "key", "content"])
def test_a_call_that_carries_a_handle_anywhere_is_decided_as_tainted(planner, handle, where):
    arguments = {"value": {"a": f"Re: {handle}"}, "nested": {"a": [{"b": handle}]}}
    arguments["key"] = {handle: 1}
    content = {"draft": handle} if where == "content" else {}
    call = planner.call("send_email", arguments.get(where), content=content)
    stored = Call.objects.get(id=call.id)
    assert (call.rule, call.sealed) == ("tainted_high_risk", True)
    assert POISON in json.dumps([stored.arguments, stored.content])
    assert POISON not in json.dumps(call)


def test_the_reviewer_sees_the_text_and_the_claim_taints(acme, planner, handle):
    call = planner.send(body=handle)
    assert acme.reviewer.poll(call).arguments.body == POISON
    acme.reviewer.approve(call)
    assert (acme.agent.poll(call).arguments.body, planner.get().tainted) == (handle, False)
    assert (acme.agent.claim(call).arguments.body, planner.get().tainted) == (POISON, True)


def test_an_allowed_call_hands_its_harness_the_text_and_so_taints(planner, handle):
    call = planner.call("calculate", {"sum": handle}, content={"note": handle})
    assert (call.arguments.sum, call.content.note, planner.get().tainted) == (POISON, POISON, True)


def test_no_edit_rejection_or_rerequest_shows_a_clean_planner_the_text(acme, planner, handle):
    edited, rejected = planner.send(subject=handle, body=handle), planner.send(body=handle)
    acme.reviewer.approve(edited, arguments={**MAIL, "subject": POISON, "body": POISON + "!"})
    acme.reviewer.reject(rejected, reason=f"It says: {POISON}")
    acme.agent.act("cancel", edited)
    again = acme.agent.act("rerequest", edited)
    seen = [again, acme.agent.get("/calls", run=planner.id), acme.agent.claim(rejected, expect=409)]
    assert POISON not in json.dumps(seen)
    assert again.arguments == {**MAIL, "subject": handle, "body": "[changed by a reviewer]"}
    assert Call.objects.get(id=again.id).tainted
    assert not planner.get().tainted


def test_a_plan_lets_a_handle_only_into_an_open_argument(acme, planner, handle):
    acme.label("send_email", open_arguments=["body"])
    pin = {"to": {"equals": handle}}
    assert planner.post("plans", tool="send_email", arguments=pin).rule == "handle_in_plan"
    rules = {"to": {"equals": "kim@example.com"}, "body": {"any": True}}
    planner.post("plans", tool="send_email", arguments=rules)
    assert planner.call("send_email", {"to": handle}).decision == "review"
    assert planner.call("send_email", {"to": "kim@example.com", "body": handle}).rule == "planned"


def test_handles_cannot_swell_a_call_past_its_limit(planner):
    handle = read_for(planner, "x" * 20_000)
    planner.call("send_email", {"body": handle * 5000}, expect=413)
