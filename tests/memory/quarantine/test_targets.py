"""What each kind of target covers, and its preview."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agents import limits
from agents.models import AuditEvent, Run, Source
from memory.models import Case, Cover
from tests.memory.cast import PAGE, id_of, session
from tests.support.quarantine import LONG, MIRROR, reads, states


def test_a_source_is_covered_with_its_copies_past_and_future(fresh, quarantine, rival):
    earlier, other = reads(fresh(), LONG, MIRROR), reads(fresh(), "Hello.", PAGE)
    foreign = reads(session(rival.agent), LONG, PAGE)
    case = quarantine(source=fresh().read(LONG)).traced()

    later = reads(fresh(), LONG, "https://third.test/")

    assert states(earlier, later, other) == ["paused", "paused", "active"]
    assert states(foreign, reads(session(rival.agent), LONG, PAGE)) == ["active", "active"]
    assert AuditEvent.objects.filter(action="quarantine.caught", subject=case.id).count() == 1


def test_a_blank_source_has_no_copies(fresh, quarantine):
    other = reads(fresh(), " ", MIRROR)
    quarantine(source=fresh().read(" "))
    assert states(other, reads(fresh(), " ", MIRROR)) == ["active", "active"]


def test_a_uri_is_matched_in_its_normal_form_and_stands(fresh, quarantine):
    read, sibling = reads(fresh(), LONG, PAGE), reads(fresh(), "Hi.", f"{PAGE}2")

    case = quarantine(uri=" HTTPS://Vendor.test:443/page#top ")

    assert case.get().target == {"kind": "uri", "value": PAGE}
    revised, copy = reads(fresh(), "New words.", PAGE), reads(fresh(), LONG, MIRROR)
    assert states(read, revised, copy, sibling) == ["paused", "paused", "paused", "active"]


def test_errors_and_short_texts_of_a_uri_are_not_caught_elsewhere(fresh, quarantine):
    fresh().read("OK", PAGE)
    fresh().use("read_inbox", error=LONG, uri=PAGE)
    quarantine(uri=PAGE)
    assert states(reads(fresh(), "OK", MIRROR), reads(fresh(), LONG, MIRROR)) == ["active"] * 2


def test_an_origin_is_covered_only_inside_its_window(fresh, quarantine):
    now, runs = timezone.now(), []
    for days in (20, 10, 1):
        runs.append(run := reads(fresh(), f"{LONG} {days}", f"https://vendor.test/{days}"))
        Source.objects.filter(run_id=run.id).update(created_at=now - timedelta(days=days))
    since, until = ((now - timedelta(days=days)).isoformat() for days in (14, 2))

    quarantine(origin="https://vendor.test/any", since=since, until=until)

    assert states(*runs) == ["active", "paused", "active"]
    mended, stale = reads(fresh(), "Mended.", PAGE), reads(fresh(), f"{LONG} 10", PAGE)
    assert states(mended, stale) == ["active", "paused"]


def test_a_run_is_covered_with_all_it_wrote_and_all_it_spoke_to(
    fresh, quarantine, status, maybe_work
):
    parent = fresh()
    early = parent.look_up("Cedar ships in March.")
    run = fresh(parent=parent.id)
    written, late = run.look_up("Oak ships in May."), parent.look_up("Elm ships in June.")
    saved = run.post("snapshots", state="x").snapshot
    resumed, successor = fresh(), fresh(continues=run.id)
    resumed.post("restore", snapshot=saved.id)

    quarantine(run=run.id)

    assert Run.objects.get(id=run.id).paused_at
    maybe_work()
    assert status(early, written, late) == ["ok", "quarantined", "needs_revalidation"]
    assert states(parent, resumed, successor) == ["paused"] * 3


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "exactly one"),
        ({"uri": PAGE, "origin": PAGE}, "exactly one"),
        ({"uri": "vendor.test/page"}, "scheme"),
        ({"origin": "vendor.test"}, "scheme"),
        ({"uri": PAGE, "since": "2026-02-02T00:00", "until": "2026-01-01T00:00"}, "before"),
        ({"run": "run_x", "since": "2026-02-02T00:00"}, "only with"),
        ({"uri": PAGE, "reason": " "}, "reason"),
    ],
)
def test_a_bad_request_names_its_cause(acme, fields, cause):
    answer = acme.security.post("/quarantines", expect=400, **{"reason": "Why", **fields})
    assert cause in answer.detail
    assert not Case.objects.exists()


def test_only_the_tenants_security_staff_open_and_end_cases(acme, rival, fresh, quarantine):
    record = id_of(fresh().note())
    case = quarantine(record=record)
    for api in (acme.agent, acme.reviewer, acme.admin):
        api.post("/quarantines", expect=403, record=record, reason="Why")
        case.release(by=api, expect=403)
        case.confirm(by=api, expect=403)
        case.revalidate(by=api, expect=403)
        api.get(f"/quarantines/{case.id}/report", expect=403)
    rival.security.post("/quarantines", expect=404, record=record, reason="Why")
    case.release(by=rival.security, expect=404)
    assert rival.security.get("/quarantines").quarantines == []


def test_a_repeated_request_opens_one_case(acme, quarantine):
    assert quarantine(uri=PAGE, key="k").id == quarantine(uri=PAGE, key="k").id
    assert len(acme.security.get("/quarantines", state="open").quarantines) == 1


def test_a_preview_gives_the_reach_and_changes_nothing(acme, fresh, quarantine, monkeypatch):
    summary = fresh().summarise("Reporting changed.", fresh().note())
    task = fresh()
    task.use("calculate")
    task.post("snapshots", state="before")
    task.fetch(summary)
    task.post("snapshots", state="after")
    task.look_up("Cedar ships in March.")
    task.send()

    reach = acme.security.post("/quarantines/preview", uri=PAGE)

    assert not Cover.objects.exists()
    assert reach == {
        **{"target": PAGE, "sources": 1, "records": 3, "runs": 2, "users": 1, "snapshots": 1},
        **{"waiting_calls": 1, "dispatched_calls": 1, "complete": True},
        **{"stores": [], "same_text_outside": 0},
    }
    counts = quarantine(uri=PAGE).traced().get("/impact").counts
    assert (counts.records, counts.exposed, counts.snapshots, counts.confirmed) == (3, 2, 1, 1)
    for limit in ("PREVIEW_NODES", "PREVIEW_LEVELS"):
        with monkeypatch.context() as patch:
            patch.setattr(limits, limit, 2)
            assert not acme.security.post("/quarantines/preview", uri=PAGE).complete


def test_a_revision_caught_at_its_address_is_then_caught_anywhere(fresh, quarantine):
    quarantine(uri=PAGE)
    fresh().read(LONG, PAGE)
    fresh().read("OK", PAGE)

    copies = reads(fresh(), LONG, MIRROR), reads(fresh(), "OK", MIRROR)

    assert states(*copies) == ["paused", "active"]
