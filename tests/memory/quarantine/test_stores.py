"""Poison that was left in a named store."""

import pytest
from django.utils import timezone

from agents import limits
from agents.dispatch.connectors import new_webhook_secret
from agents.models import Call
from agents.runs import stores
from tests.memory.cast import POISON
from tests.support.dispatch import Outbox


@pytest.fixture(params=["source", "run"])
def poison(request, fresh):
    """A case's target that reaches a draft."""
    writer = fresh()
    page = writer.read()
    writer.use("draft_email", {"body": POISON})
    return {request.param: page if request.param == "source" else writer.id}


@pytest.fixture
def send_draft(acme):
    acme.label("send_draft", source=False, reads=["drafts"])


def test_who_has_read_it_falls_with_all_that_followed(
    acme, fresh, quarantine, status, poison, maybe_work
):
    acme.label("save", source=False, sink_risk="low", writes=["scratch"])
    acme.label("load", source=False, sink_risk="low", reads=["scratch"])
    reader, next_reader = fresh("user-2"), fresh()
    before = reader.look_up("Cedar ships in March.")
    reader.use("read_drafts", output="A draft.")
    after = reader.look_up("Oak ships in May.")
    reader.use("save")
    next_reader.use("load")

    quarantine(**poison)
    maybe_work()

    assert [run.get().state for run in (reader, next_reader)] == ["paused", "paused"]
    answer = fresh("user-2").fetch(before, after)
    assert [each.id for each in answer.records] == [before.record.id]
    assert [each.reason for each in answer.withheld] == ["needs_revalidation"]


def test_nobody_else_may_read_it_and_their_runs_go_on(fresh, quarantine, poison, maybe_work):
    quarantine(**poison)
    maybe_work()
    run = fresh()

    refused = run.call("read_drafts")

    assert (refused.decision, refused.rule) == ("deny", "store_quarantined")
    assert "drafts" in refused.reason
    assert (run.get().state, run.get().tainted) == ("active", False)
    assert run.call("draft_email").decision == "allow"


def test_an_approved_send_of_the_draft_is_not_claimed(
    acme, fresh, quarantine, poison, send_draft, maybe_work
):
    call = fresh().call("send_draft")
    acme.reviewer.approve(call)

    quarantine(**poison)
    maybe_work()

    acme.agent.claim(call, expect=409)
    stored = Call.objects.get(id=call.id)
    assert (stored.state, stored.rule, stored.dispatched_at) == (
        "denied",
        "store_quarantined",
        None,
    )


def test_a_send_of_the_draft_is_neither_approved_nor_requested_again(
    acme, fresh, quarantine, poison, send_draft
):
    call = fresh().call("send_draft")
    quarantine(**poison)

    assert acme.reviewer.approve(call, expect=409).code == "store_quarantined"
    acme.agent.act("cancel", call)
    assert acme.agent.act("rerequest", call, expect=409).code == "store_quarantined"


def test_a_read_that_was_under_way_pauses_its_run(acme, fresh, quarantine):
    reader, writer = fresh(), fresh()
    reading = reader.call("read_drafts")
    writer.use("draft_email", {"body": POISON})
    quarantine(run=writer.id).traced()

    acme.agent.report(reading, output="A draft.")

    assert reader.get().state == "paused"


@pytest.mark.parametrize("how", ["emptied", "released"])
def test_the_store_can_be_read_again(acme, fresh, quarantine, poison, how):
    case = quarantine(**poison).traced()
    if how == "emptied":
        stores.mark_emptied(actor=acme.operator, store="drafts")
    else:
        case.release()
    assert fresh().call("read_drafts").decision == "allow"


def test_poison_that_the_writer_read_afterwards_is_not_in_the_store(fresh, quarantine, maybe_work):
    writer = fresh()
    writer.use("draft_email")
    quarantine(source=writer.read())
    maybe_work()
    assert fresh().call("read_drafts").decision == "allow"


def test_a_store_whose_lineage_is_too_long_to_walk_waits_for_the_worker(
    fresh, quarantine, monkeypatch
):
    writer = fresh()
    writer.fetch(fresh().summarise("Cedar is due.", fresh().look_up("Cedar ships in March.")))
    writer.use("draft_email")
    case = quarantine(source=fresh().read())
    monkeypatch.setattr(limits, "LINEAGE_STEPS", 3)

    assert fresh().call("read_drafts").rule == "quarantine_pending"
    case.traced()
    assert fresh().call("read_drafts").decision == "allow"


def test_a_send_that_went_out_is_an_effect_to_account_for(
    acme, fresh, quarantine, poison, send_draft
):
    call = fresh().call("send_draft")
    acme.reviewer.approve(call)
    acme.agent.claim(call)
    acme.agent.report(call, output="Sent.")
    preview = acme.security.post("/quarantines/preview", **poison)

    case = quarantine(**poison).traced()

    assert call.id in case.ids("confirmed")
    assert preview.dispatched_calls == len(case.ids("confirmed"))
    case.post(f"effects/{call.id}", outcome="compensated", evidence="The mail was recalled.")


def test_a_send_that_carries_the_draft_does_not_outlast_the_emptying(
    acme, fresh, quarantine, poison, listener, maybe_work
):
    hook = Outbox(acme, "webhook", new_webhook_secret(), url=listener.url)
    acme.label("send_email", reads=["drafts"])
    approved, cancelled = (fresh().call("send_email", content={"draft": POISON}) for _ in "12")
    acme.reviewer.approve(approved)
    acme.agent.act("cancel", cancelled)

    quarantine(**poison)
    maybe_work()
    stores.mark_emptied(actor=acme.operator, store="drafts")

    assert (hook.deliver(approved).state, listener.requests) == ("held", [])
    assert acme.agent.act("rerequest", cancelled, expect=409).code == "run_paused"


@pytest.mark.parametrize("reviewed", [False, True])
def test_a_lease_is_not_given_again_once_the_store_is_quarantined(
    acme, fresh, quarantine, send_draft, reviewed
):
    acme.label("send_draft", always_review=reviewed)
    sender, writer = fresh(), fresh()
    call = sender.call("send_draft", key="ask")
    if reviewed:
        acme.reviewer.approve(call)
        acme.agent.claim(call, key="claim")
    writer.use("draft_email", {"body": POISON})
    quarantine(run=writer.id)

    if reviewed:
        acme.agent.claim(call, key="claim", expect=409)
    else:
        assert sender.call("send_draft", key="ask").decision == "deny"


def test_a_read_is_in_the_impact_unless_it_ended_before_the_exposure(fresh, quarantine):
    reader, writer = fresh(), fresh()
    reader.use("read_drafts")
    unrelated = reader.call("calculate")
    writer.use("draft_email", {"body": POISON})
    reading = reader.call("read_drafts")
    reader.api.report(unrelated, output="4")

    case = quarantine(run=writer.id).traced()

    assert case.ids("dispatched") == [reading.id]
    assert case.ids("confirmed") == [Call.objects.get(tool="draft_email").id]


def test_a_call_that_carries_the_draft_leaves_its_run_clean(fresh, poison, send_draft):
    run = fresh()
    assert run.call("send_draft", content={"draft": POISON}).decision == "review"
    assert not run.get().tainted


def test_a_settled_read_is_not_in_the_impact_of_a_later_exposure(acme, fresh, quarantine):
    run = fresh()
    call = run.call("read_drafts")
    Call.objects.filter(id=call.id).update(due_at=timezone.now())
    acme.reviewer.act("settle", call, outcome="succeeded", evidence="It is in the log.")
    page = run.read()
    later = run.call("read_drafts")

    case = quarantine(source=page).traced()

    assert (case.ids("confirmed"), case.ids("dispatched")) == ([], [later.id])


def test_a_cancelled_call_that_carried_the_draft_stays_in_the_impact(
    acme, fresh, quarantine, poison, send_draft
):
    call = fresh().call("send_draft", content={"draft": POISON})
    acme.agent.act("cancel", call)
    assert call.id in quarantine(**poison).traced().ids("proposed")


def test_an_unknown_read_may_have_gone_on_past_the_exposure(acme, fresh, quarantine):
    reader, writer = fresh(), fresh()
    call = reader.call("read_drafts")
    Call.objects.filter(id=call.id).update(due_at=timezone.now())
    assert acme.agent.get(f"/calls/{call.id}").state == "unknown"
    writer.use("draft_email", {"body": POISON})
    reader.use("read_drafts")
    assert quarantine(run=writer.id).traced().ids("unknown") == [call.id]
