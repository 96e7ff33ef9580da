"""What a case touched, its graph and report, and reconciling its effects."""

import json
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.utils import timezone

from agents import limits
from agents.dispatch.connectors import new_webhook_secret
from agents.models import AuditEvent, Call, Source
from memory.models import Reconciliation, Record
from tests.memory.cast import PAGE, id_of
from tests.support.dispatch import Outbox


@pytest.fixture
def incident(acme, fresh, quarantine):
    """A run that recalled a summary of the page, with a call at each stage."""

    def send(**result):
        call = acme.agent.claim(acme.reviewer.approve(task.send()))
        if result:
            acme.agent.report(call, **result)
        return call.id

    reader, task = fresh(), fresh()
    summary = fresh().summarise("Reporting changed.", reader.note())
    task.use("calculate")
    task.fetch(summary)
    calls = {
        "proposed": task.send().id,
        "dispatched": send(),
        "confirmed": send(output="Sent."),
        "unknown": send(error="Timed out.", unknown=True),
    }
    return SimpleNamespace(case=quarantine(uri=PAGE).traced(), runs=[reader.id, task.id], **calls)


def test_each_stage_is_listed_apart(incident):
    case = incident.case
    for stage in ("proposed", "dispatched", "confirmed", "unknown"):
        assert case.ids(stage) == [getattr(incident, stage)]
    first = case.get("/impact/exposed", limit=1)
    assert [first.members[0].id, *case.ids("exposed", cursor=first.next)] == incident.runs
    case.get("/impact/nonsense", expect=404)


def test_reading_after_a_release_is_no_exposure(fresh, incident):
    incident.case.release()
    assert fresh().recall("future reports").records
    assert incident.case.ids("exposed") == incident.runs


def test_the_graph_groups_from_source_to_effects(incident):
    graph = incident.case.get("/graph")

    nodes = {node.id: node for node in graph.nodes}
    assert (nodes["sources"].parts, nodes["exposed"].count) == ({"https://vendor.test": 1}, 2)
    assert {
        ("sources", "records:observation"),
        ("records:observation", "records:summary"),
        ("records:summary", "exposed"),
        ("exposed", "confirmed"),
    } <= {(edge.start, edge.end) for edge in graph.edges}
    for node in graph.nodes:
        for part, count in node.parts.items():
            assert len(incident.case.ids(node.id, part=part)) == count
    assert incident.case.ids("records", part="deep") == []


def test_coverage_says_where_it_ends(fresh, quarantine):
    imported, erased = (id_of(fresh().look_up(text)) for text in ("One.", "Two."))
    Record.objects.filter(id=imported).update(batch="imp_1")
    Record.objects.filter(id=erased).update(state="erased")
    Source.objects.filter(id=fresh().say("Gone.")).update(erased_at=timezone.now())
    fresh().use("read_inbox", output="The start", uri=PAGE, truncated=True)
    case = quarantine(uri=PAGE)

    stated = {limit.code: limit["count"] for limit in case.get("/impact").coverage}

    counted = dict.fromkeys(["imported", "erased", "sources_erased", "truncated"], 1)
    assert stated == {"untraced": None, **counted, "unreported": None}
    assert "untraced" not in [limit.code for limit in case.traced().get("/impact").coverage]


def test_the_report_holds_findings_and_says_what_it_cut(incident, monkeypatch):
    incident.case.post(f"effects/{incident.confirmed}", outcome="compensated", evidence="Recalled.")
    monkeypatch.setattr(limits, "REPORT_ROWS", 1)

    report = incident.case.get("/report")

    assert (report.confirmed[0].outcome, report.counts.unreconciled) == ("compensated", 2)
    assert (report.reconciliations[0].by, report.cut) == ("security", ["records", "exposed"])
    assert AuditEvent.objects.filter(action="quarantine.exported").exists()


def test_reconciling_an_unknown_effect_settles_that_call_alone(incident):
    incident.case.post(f"effects/{incident.unknown}", outcome="never_happened", evidence="No log.")
    assert Call.objects.get(id=incident.unknown).state == "failed"
    assert incident.case.get("/impact/confirmed").members[0].outcome is None


def test_a_finding_must_fit_the_call(incident, fresh):
    def refusal(call, status=409):
        finding = {"outcome": "never_happened", "evidence": "None."}
        return incident.case.post(f"effects/{call}", expect=status, **finding).code

    assert refusal(incident.proposed) == "not_dispatched"
    assert refusal(incident.dispatched) == "in_flight"
    assert refusal(incident.confirmed) == "has_receipt"
    assert refusal(fresh().send().id, 404) == "not_found"


def test_the_owning_system_is_asked_by_idempotency_key(acme, tainted, quarantine, listener):
    urls = {"url": f"{listener.url}/hook", "status_url": f"{listener.url}/status"}
    hook = Outbox(acme, "webhook", new_webhook_secret(), **urls)
    listener.reply(500, "")
    call = hook.deliver(acme.reviewer.approve(tainted.send()))
    case = quarantine(uri=PAGE)
    listener.reply(500, "")
    assert case.post(f"effects/{call.id}/ask", expect=409).code == "still_unknown"
    listener.reply(200, json.dumps({"idempotency_key": call.id, "status": "succeeded"}))

    found = case.post(f"effects/{call.id}/ask")

    assert (found.outcome, found.asked, case.ids("confirmed")) == ("happened", True, [call.id])
    assert [request.path for request in listener.requests] == ["/hook", "/status", "/status"]


def test_an_effect_that_happened_stays_to_do_until_a_person_deals_with_it(
    acme, tainted, quarantine, listener, sign_in
):
    urls = {"url": f"{listener.url}/hook", "status_url": f"{listener.url}/status"}
    hook = Outbox(acme, "webhook", new_webhook_secret(), **urls)
    listener.reply(500, "")
    call = hook.deliver(acme.reviewer.approve(tainted.send()))
    case, staff = quarantine(uri=PAGE).traced(), sign_in("security")

    def to_do_after_asking():
        listener.reply(200, json.dumps({"idempotency_key": call.id, "status": "succeeded"}))
        staff.post(f"incidents/{case.id}/effects/{call.id}/", ask="")
        listed = "send_email" in staff.get(f"incidents/{case.id}/impact/unreconciled/").words
        assert listed == ("had already gone out" in staff.get(f"incidents/{case.id}/").words)
        return listed

    assert to_do_after_asking()
    case.post(f"effects/{call.id}", outcome="compensated", evidence="Reversed, ref 4411.")
    assert not to_do_after_asking()
    assert [each.outcome for each in case.get("/impact/confirmed").members] == ["compensated"]


def test_an_upgrade_puts_back_on_the_list_what_only_the_owner_had_answered(incident):
    for call in (incident.confirmed, incident.unknown):
        incident.case.post(f"effects/{call}", outcome="stands", evidence="It arrived.")
    Reconciliation.objects.filter(call=incident.unknown).update(asked=True)
    before = incident.case.get("/impact").counts.unreconciled

    migration = import_module("memory.migrations.0012_effects_that_happened")
    migration.reopen(apps, connection.schema_editor())

    assert incident.case.get("/impact").counts.unreconciled == before + 1
