from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agents import limits
from agents.errors import Forbidden
from agents.insights.replay.dry_run import try_labels, try_plan
from agents.models import Call
from tests.agents.insights.history import changes, replayed, ticket
from tests.support.cast import MAIL, overdue
from tests.support.plans import PINNED, plan
from tests.support.readers import read_for

REPLY = {**PINNED, "to": {"equals": "{{requester}}"}}


def test_a_looser_label_names_the_rejected_calls_that_would_have_run(acme, rival, tainted):
    approved, rejected, edited, _ = (tainted.send(body=str(n)) for n in range(4))
    acme.reviewer.approve(approved)
    acme.reviewer.reject(rejected)
    acme.reviewer.approve(edited, arguments=MAIL)
    report = replayed(acme, "send_email", sink_risk="low")
    assert report.headline == (
        "4 fewer reviews; 1 call that a reviewer rejected would have gone through; "
        "1 call that a reviewer edited would have gone through unedited"
    )
    assert report.alarms == [edited.id, rejected.id]
    assert tainted.send().decision == "review"
    assert replayed(rival, "send_email", sink_risk="low").decided == 0


def test_only_this_change_is_counted_and_not_earlier_ones(acme, queued):
    acme.label("send_email", sink_risk="low")
    assert replayed(acme, "calculate", approvals=2).changes == []


def test_blocking_and_unblocking_are_told(acme, tainted, queued):
    tainted.call("pay")
    assert replayed(acme, "send_email", when_tainted="block").headline == (
        "1 fewer review; 1 call would have been blocked"
    )
    assert replayed(acme, "pay", when_tainted="review").headline == "1 more review"
    assert "the gate blocks would have gone" in replayed(acme, "pay", sink_risk="low").headline


def test_an_edited_call_is_replayed_as_the_model_wrote_it(acme, tainted):
    call = acme.reviewer.approve(tainted.send(to="eve@evil.test"), arguments=MAIL)
    for to, alarms in ((MAIL["to"], []), ("eve@evil.test", [call.id])):
        assert replayed(acme, "send_email", low_risk_when={"to": {"one_of": [to]}}).alarms == alarms


def test_a_rejection_of_the_second_request_counts_for_the_first(acme, queued):
    overdue(queued)
    acme.reviewer.reject(acme.agent.act("rerequest", queued))
    assert replayed(acme, "send_email", sink_risk="low").alarms == [queued.id]


def test_a_new_source_taints_later_calls_of_the_run_its_relatives_and_a_stores_readers(acme, run):
    child, stranger = acme.agent.run(parent=run.id), acme.agent.run()
    run.send()
    child.batch(("crm_lookup", {}), ("send_email", MAIL))
    later = [run.send(), child.send(), acme.agent.run(continues=run.id).send()]
    run.use("draft_email")
    stranger.send()
    stranger.use("read_drafts")
    later.append(stranger.send())
    assert changes(replayed(acme, "crm_lookup", source=True)) == {c.id: "review" for c in later}


def test_a_run_that_an_outsider_also_wrote_to_stays_tainted(acme, tainted, queued):
    tainted.say("Hello", author="outsider")
    tainted.send()
    assert changes(replayed(acme, "read_inbox", source=False)) == {queued.id: "allow"}


def test_a_message_to_a_tainted_child_taints_only_if_something_was_pasted(acme, tainted):
    child = acme.agent.run(parent=tainted.id)
    child.say("Send it")
    call = child.send()
    child.say("Send this: hello", pasted=["hello"])
    child.send()
    assert changes(replayed(acme, "read_inbox", source=False)) == {call.id: "allow"}


def test_privacy_turns_on_the_url_rule_but_not_for_a_url_that_the_user_typed(acme, run):
    run.say("See https://a.test/typed", private=False)
    run.use("search")
    run.use("web_fetch", {"url": "https://a.test/typed"})
    composed = run.call("web_fetch", {"url": "https://a.test/?d=1"})
    assert changes(replayed(acme, "search", private=True)) == {composed.id: "review"}
    assert "is a search: search" in list(replayed(acme, "search", search=False).notes())[-1]


def test_a_plan_that_would_have_come_too_late_is_lost(acme, run):
    run.use("crm_lookup")
    plan(run)
    run.read()
    call = run.send()
    assert changes(replayed(acme, "crm_lookup", source=True)) == {call.id: "review"}


def test_a_call_with_a_handle_is_tainted_though_its_run_is_clean(acme, run):
    call = run.send(body=read_for(run))
    run.send()
    assert changes(replayed(acme, "send_email", when_tainted="block")) == {call.id: "deny"}


def test_a_standing_plan_is_filled_in_and_used_up_for_each_conversation(acme):
    first = ticket(acme, MAIL["to"])
    calls = [first.send(), acme.agent.run(continues=first.id).send()]
    ticket(acme, "other@a.test").send()
    acme.key("agent", "other")

    def tried(**more):
        return set(
            changes(try_plan(actor=acme.operator, tool="send_email", arguments=REPLY, **more))
        )

    assert tried() == {calls[0].id}
    assert tried(uses=2) == {call.id for call in calls}
    assert tried(agent="other") == set()


def test_a_file_does_not_accept_a_changed_definition_but_the_form_does(acme, queued):
    for words in ("Sends.", "Sends more."):
        acme.agent.post("/tools", tools=[{"name": "read_inbox", "description": words}])
    assert replayed(acme, "read_inbox", source=False).changes == []
    labels = {"read_inbox": acme.label("read_inbox", source=False).label}
    assert try_labels(actor=acme.operator, labels=labels, accept_definitions=True).changes


def test_erased_calls_and_those_that_no_label_decided_are_left_out(acme, tainted, queued):
    Call.objects.filter(id=queued.id).update(arguments={}, erased_at=timezone.now())
    tainted.post("end")
    tainted.send()
    report = replayed(acme, "send_email", sink_risk="low")
    assert (report.changes, report.erased) == ([], 1)


def test_old_calls_are_left_out(acme, queued):
    Call.objects.update(created_at=timezone.now() - timedelta(days=limits.REPLAY_DAYS + 1))
    assert replayed(acme, "send_email", sink_risk="low").decided == 0


@pytest.mark.parametrize(("limit", "value"), [("REPLAY_ROWS", 2), ("REPLAY_CHARS", 160)])
def test_a_run_older_than_a_full_replay_starts_as_it_was(acme, tainted, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    calls = [tainted.send() for _ in range(4)]
    report = replayed(acme, "send_email", sink_risk="low")
    assert report.cut
    assert set(changes(report)) == {call.id for call in calls[2:]}


def test_the_queries_do_not_grow_with_the_history(acme):
    def queries(runs):
        for _ in range(runs):
            run = acme.agent.run()
            run.say("https://a.test/")
            run.use("web_fetch", {"url": "https://a.test/"})
            acme.reviewer.approve(run.send(body="x"), arguments=MAIL)
        with CaptureQueriesContext(connection) as made:
            replayed(acme, "send_email", sink_risk="low")
        return len(made)

    assert queries(1) == queries(4)


def test_an_agent_cannot_replay(agent):
    with pytest.raises(Forbidden):
        try_labels(actor=agent, labels={})
