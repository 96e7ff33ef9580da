import pytest
from django.apps import apps

from agents import events
from agents.models import (
    BudgetTotal,
    Call,
    Channel,
    Mark,
    Plan,
    Reader,
    Run,
    Source,
    StoredRequest,
    Tenant,
)
from agents.runs import stores, threads
from memory.erasure import pruning
from memory.models import Citation, Cover, Erasure, Record
from tests.benchmarks.steady_state import conversation
from tests.console.pages.memories import imported
from tests.memory.cast import PAGE, POISON, id_of, session
from tests.memory.quarantine.cast import quarantine
from tests.support.cast import RunHandle
from tests.support.days import simulated_days
from tests.support.erasure import erase


@pytest.fixture
def days(acme):
    acme.security.post("/retention", run_days=10, record_days=None, history_days=30)
    with simulated_days() as days:
        yield days


def ended(run):
    run.post("end")
    return run


def exists(run):
    return Run.objects.filter(id=run.id).exists()


def row_counts():
    models = [*apps.get_app_config("agents").get_models()]
    models += apps.get_app_config("memory").get_models()
    return {each.__name__: count for each in models if (count := each.objects.count())}


def test_nothing_of_a_finished_conversation_stays(acme, days, settings, tmp_path):
    settings.AUDIT_ARCHIVE = str(tmp_path)
    acme.label("web_fetch", budgets=[{"max": 5, "per": "conversation"}])
    acme.security.post("/retention", run_days=10, record_days=10)
    for number in (1, 6):
        conversation(acme, number)
    stores.mark_emptied(actor=acme.operator, store="drafts")

    days.go_by(11)
    days.go_by(32)

    assert row_counts().keys() == {
        *("Tenant", "Member", "Agent", "Key", "EndUser", "Namespace", "Tool", "LabelVersion"),
        *("Retention", "Horizon", "AuditHead", "AuditEvent", "DecisionTally"),
    }


def test_nothing_goes_unless_history_has_a_period(acme, rival, days, fresh):
    acme.security.post("/retention", run_days=10, record_days=10, history_days=None)
    runs = [ended(fresh()), ended(session(rival.agent))]

    days.go_by(400)

    assert all(map(exists, runs))


def test_history_cannot_go_before_its_text(acme, days):
    for run_days in (None, 31):
        acme.security.post("/retention", expect=400, run_days=run_days, record_days=None)

    assert acme.security.get("/retention").run_days == 10


def test_a_deleted_run_cannot_be_continued_and_says_why(acme, rival, days, tainted):
    ended(tainted)
    theirs = rival.agent.run()
    days.go_by(31)

    answer = acme.agent.post("/runs", expect=404, user="user-1", continues=tainted.id)

    assert answer.code == "run_expired"
    assert exists(theirs)
    assert acme.agent.get(f"/runs/{rival.agent.run().id}", expect=404).code == "not_found"


def test_one_recent_turn_keeps_the_whole_conversation(acme, days, tainted):
    ended(tainted)
    days.go_by(20)
    later = ended(acme.agent.run(continues=tainted.id))
    days.go_by(20)

    run = acme.agent.run(continues=later.id)
    assert run.send().decision == "review"
    quarantine(acme.security, uri=PAGE).traced()
    assert run.get().state == "paused"


def test_an_open_chat_is_still_found_by_its_key_and_can_do_nothing(acme, days, staff):
    run = acme.agent.run(key="chat")
    run.read()
    days.go_by(31)
    days.go_by(100)

    again = acme.agent.run(key="chat")

    assert (again.id, again.get().tainted, Source.objects.count()) == (run.id, True, 0)
    assert "idle for longer" in again.call("calculate").reason
    assert acme.agent.run(continues=run.id).send().decision == "deny"
    staff.get(f"runs/{run.id}/")


def test_a_rebuild_of_an_expired_chat_keeps_its_budget(acme, days):
    acme.label("calculate", budgets=[{"max": 1, "per": "conversation", "then": "deny"}])
    run = acme.agent.run()
    run.use("calculate")
    days.go_by(31)

    assert acme.agent.run(rebuilds=run.id).call("calculate").rule == "over_budget"


def test_a_transcript_is_still_found_by_its_marks_even_if_its_run_was_ended(acme, days):
    def run_of(**keys):
        return threads.run_of(acme.agent.actor, threads.Thread("user-1", **keys)).id

    run = RunHandle(acme.agent, run_of(request="first"))
    run.read()
    run.post("marks", set=[{"key": "answer"}])
    ended(run)
    days.go_by(31)

    assert run_of(request="second", follows=["answer"]) == run.id
    assert run.get().tainted


def test_a_quarantine_reaches_a_live_record_through_an_expired_one(acme, days, fresh):
    acme.security.post("/retention", run_days=10, record_days=50)
    first = fresh()
    old = first.note()
    ended(first)
    days.go_by(45)
    second = fresh()
    second.fetch(old)
    live = second.look_up("The budget is 40k.")
    ended(second)
    days.go_by(10)
    days.go_by(35)
    assert Record.objects.get(id=id_of(old)).state == "erased"

    quarantine(acme.security, uri=PAGE).traced()

    assert [each.reason for each in fresh().fetch(live).withheld] == ["needs_revalidation"]


def test_a_store_keeps_its_taint_and_lineage(acme, days, tainted):
    tainted.use("draft_email")
    ended(tainted)
    days.go_by(100)

    reader = acme.agent.run()
    reader.use("read_drafts")

    assert reader.get().tainted
    quarantine(acme.security, uri=PAGE).traced()
    assert reader.get().state == "paused"


@pytest.mark.parametrize("verdict", ["", "confirm", "release"])
def test_a_case_keeps_its_evidence_unless_it_is_released(acme, days, tainted, verdict, staff):
    acme.reviewer.reject(tainted.send(), reason="No")
    ended(tainted)
    case = quarantine(acme.security, source=Source.objects.get().id).traced()
    if verdict:
        acme.security.post(f"/quarantines/{case.id}/{verdict}", reason="Seen", evidence="Logs")
    other = ended(acme.agent.run())

    days.go_by(100)

    impact = acme.security.get(f"/quarantines/{case.id}/impact")
    assert impact.counts.proposed == impact.counts.sources == (verdict != "release")
    assert "pruned" in [limit.code for limit in impact.coverage]
    assert not exists(other)
    staff.get(f"incidents/{case.id}/")


def before_step(monkeypatch, name, act):
    """Do something in the middle of a pass, the first time that it comes to this step."""
    step, acts = getattr(pruning._Pass, name), [act]

    def interrupted(*arguments):
        while acts:
            acts.pop()()
        return step(*arguments)

    monkeypatch.setattr(pruning._Pass, name, interrupted)


def test_a_case_that_opens_during_a_pass_stops_it(acme, days, tainted, monkeypatch):
    ended(tainted)
    before_step(monkeypatch, "_delete_contents", lambda: quarantine(acme.security, uri=PAGE))

    days.go_by(31)

    assert exists(tainted)
    assert Source.objects.exists()


def test_a_conversation_that_goes_on_during_a_pass_is_kept(acme, days, tainted, monkeypatch):
    ended(tainted)
    later = []
    before_step(monkeypatch, "_each", lambda: later.append(acme.agent.run(continues=tainted.id)))

    days.go_by(31)

    assert later[0].send().decision == "review"
    quarantine(acme.security, uri=PAGE).traced()
    assert later[0].get().state == "paused"


def test_a_failover_during_a_pass_stops_it(acme, days, tainted, monkeypatch):
    """The standby may lack the pause, and the run would then go on without its lineage."""

    def fail_over():
        Run.objects.update(paused_at=None, expired_at=None)
        Tenant.objects.update(dispatch_held=True)

    before_step(monkeypatch, "_delete_contents", fail_over)

    days.go_by(31)

    assert Source.objects.exists()


def test_every_foreign_key_to_a_deleted_row_is_provided_for():
    """A new key needs its place in `pruning._PARTS`, or a step of its own and a line here."""
    parts = [model for model, _ in pruning._PARTS]
    order = [Erasure, Citation, Record, *parts, Call, Plan, Mark, Reader, Run, BudgetTotal]
    place = {model: number for number, model in enumerate([Cover, *order, StoredRequest])}
    keys = [
        field
        for model in apps.get_models(include_auto_created=True)
        for field in model._meta.concrete_fields
        if field.related_model in place
    ]

    outlast_their_target = {
        f"{key.model.__name__}.{key.name}"
        for key in keys
        if place.get(key.model, len(place)) >= place[key.related_model]
    }

    assert outlast_their_target == {
        *(f"Run.{link}" for link in pruning._LINKS),  # these are cleared first
        *("Call.result", "Call.previous"),  # and so are these
        "StoreWrite.run",  # it keeps its run
        "ErasurePart.erasure",  # an erasure that has ended has none
    }


def test_a_conversation_goes_with_all_that_staff_did_to_its_call(acme, days, tainted):
    call = tainted.send()
    acme.reviewer.post(f"/calls/{call.id}/reserve")
    acme.reviewer.post(f"/calls/{call.id}/review", verdict="reject", version=1, reason="No")
    acme.reviewer.post(f"/calls/{tainted.send().id}/reserve")
    ended(tainted)

    days.go_by(10)
    days.go_by(31)

    assert not exists(tainted)


def test_a_call_of_unknown_outcome_keeps_its_conversation(acme, days, run):
    call = run.call("calculate")
    ended(run)
    days.go_by(5)
    days.go_by(100)

    assert acme.agent.poll(call).state == "unknown"


def test_an_erased_memory_still_cannot_be_imported_again(acme, days, fresh, staff):
    run = fresh()
    record = id_of(run.note())
    erase(acme, record=record)
    ended(run)
    days.go_by(31)

    imported(acme, POISON)

    assert not exists(run)
    assert not Erasure.objects.exists()
    assert [each.id for each in Record.objects.all()] == [record]
    staff.get(f"memory/records/{record}/")


def test_a_reader_of_the_feed_is_told_that_events_are_gone(acme, days, run):
    cursor = acme.agent.get("/events").cursor
    run.use("calculate")
    ended(run)
    days.go_by(31)
    new = acme.agent.run().call("calculate")

    lost = acme.agent.get("/events", expect=409, cursor=cursor)

    assert lost.code == "cursor_lost"
    for start in (lost.cursor, ""):
        assert [each.call for each in acme.agent.get("/events", cursor=start).events] == [new.id]


def test_events_wait_for_a_webhook_that_is_behind(acme, days, run, settings, tmp_path):
    settings.AUDIT_ARCHIVE = str(tmp_path)
    cursor = events.latest(acme.tenant.id)
    Channel.objects.create(tenant=acme.tenant, topics=["events"], cursor=cursor)
    run.use("calculate")
    ended(run)

    days.go_by(100)

    assert len(acme.agent.get("/events", cursor=cursor).events) == 2
