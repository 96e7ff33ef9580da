"""A case's pages: what they say, who may use them, and what they cost."""

import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.dispatch.connectors import new_webhook_secret
from agents.models import Call
from memory.models import Case, Reconciliation, Record
from tests.console.pages.filling import form_on
from tests.console.pages.incidents import case_pages, new_case, spread
from tests.memory.cast import PAGE, POISON
from tests.memory.quarantine.cast import GROUNDS, quarantine, run_worker
from tests.support.dispatch import Outbox


@pytest.fixture
def made(acme):
    return spread(acme)


@pytest.fixture
def case(acme, made):
    return quarantine(acme.security, uri=PAGE).traced().id


def state(case):
    return Case.objects.get(id=case).state


def test_progress_is_polled_until_the_worker_is_done(acme, made, staff):
    url = f"incidents/{quarantine(acme.security, uri=PAGE).id}/"
    assert "Each count is a lower bound" in staff.get(url).words
    assert "1 still to follow" in staff.get(f"{url}progress").words
    assert "Wait for a worker" in staff.post(f"{url}confirm/", GROUNDS, expect=409).words
    run_worker()
    assert staff.get(f"{url}progress").headers["HX-Refresh"] == "true"
    assert 'id="progress"' not in staff.get(url).html


def test_it_leads_with_the_risky_calls_that_went_out(staff, case):
    words = staff.get(f"incidents/{case}/").words
    assert "Contained, but 3 high-risk calls had already gone out." in words  # not `calculate`
    assert "3 memories are out of use, 2 runs cannot continue, and 1 call is held." in words
    assert "1 summary was rebuilt" in words


def test_each_stage_lists_only_its_own_calls(staff, made, case):
    stages = ["proposed", "dispatched", "confirmed", "unknown"]
    for stage in stages:
        page = staff.get(f"incidents/{case}/impact/{stage}/").html
        assert [each for each in stages if getattr(made, each) in page] == [stage]
    assert made.confirmed not in staff.get(f"incidents/{case}/impact/confirmed/", part="x").html
    staff.get(f"incidents/{case}/impact/nonsense/", 404)


def test_a_finding_settles_an_unknown_call_and_enters_the_history(staff, made, case):
    finding = {"outcome": "never_happened", "evidence": "Not in the log."}
    refused = staff.post(f"incidents/{case}/effects/{made.confirmed}/", finding, expect=409)
    assert "Not in the log." in refused.words
    staff.post(f"incidents/{case}/effects/{made.unknown}/", ask="", expect=409)
    staff.get(f"incidents/{case}/effects/{made.proposed}/", 409)

    left = staff.post(f"incidents/{case}/effects/{made.unknown}/", finding)

    assert made.unknown not in left.html
    assert Call.objects.get(id=made.unknown).state == "failed"
    assert "Sam reconciled an effect (never happened)" in staff.get(f"incidents/{case}/").words


def test_the_card_of_an_unknown_webhook_call_asks_its_owner(acme, staff, tainted, listener):
    urls = {"url": f"{listener.url}/hook", "status_url": f"{listener.url}/status"}
    hook = Outbox(acme, "webhook", new_webhook_secret(), **urls)
    listener.reply(500, "")
    call = hook.deliver(acme.reviewer.approve(tainted.send()))
    assert "Ask the receiver" in staff.get(f"queue/{call.id}/").words
    listener.reply(200, json.dumps({"idempotency_key": call.id, "status": "failed"}))

    staff.post(f"queue/{call.id}/", action="ask")

    assert Call.objects.get(id=call.id).state == "failed"


def test_revalidating_all_does_not_take_in_more_than_the_button_counted(staff, made, case):
    page = staff.get(f"incidents/{case}/impact/records/")
    form = form_on(page, "Revalidate all that only followed it (1)")
    covers = Case.objects.get(id=case).covers
    caught_since = covers.get(ref=made.follower)
    caught_since.pk, caught_since.ref = (
        None,
        Record.objects.exclude(id__in=covers.values("ref"))[0].id,
    )
    caught_since.save()
    assert "Memories 1 2" in form.send(expect=409, **GROUNDS).words
    assert not covers.filter(revalidated=True).exists()


def test_bulk_revalidation_leaves_what_cites_the_poison(staff, made, case):
    url = f"incidents/{case}/impact/records/"
    assert "at least one" in staff.post(url, GROUNDS, expect=400).words
    assert " checked" in staff.post(url, GROUNDS, records=[made.summary], expect=409).html
    assert "Revalidated 1." in staff.post(url, GROUNDS, all="").words
    returned = Case.objects.get(id=case).covers.filter(revalidated=True)
    assert [each.ref for each in returned] == [made.follower]


def test_the_tenants_rule_makes_a_release_wait_for_a_second_person(sign_in, staff, case):
    url, other = f"incidents/{case}/release/", sign_in("security")
    other.post("incidents/policies/", save="release", required="on", expect=403)
    sign_in("admin").post("incidents/policies/", save="release", required="on")
    assert "required" in staff.post(url, reason="False alarm.").words

    assert "waits for a second person" in staff.post(url, GROUNDS).words
    staff.post(url, GROUNDS, expect=409)
    assert state(case) == "open"
    assert "Release requested" in other.get("incidents/").words
    assert GROUNDS["evidence"] in other.get(url).words

    other.post(url, GROUNDS)
    assert state(case) == "released"


def test_an_overlapping_case_is_named_and_outlasts_a_release(acme, staff, made, case):
    other = quarantine(acme.security, record=made.note).traced().id
    assert other in staff.get(f"incidents/{case}/release/").html
    staff.post(f"incidents/{other}/confirm/", reason="It was poison.")
    assert "confirmed, 2 in common" in staff.post(f"incidents/{case}/release/", GROUNDS).words
    assert "Quarantined" in staff.get(f"memory/records/{made.note}/").words
    assert case not in staff.get("incidents/", state="confirmed").html


def test_the_report_is_a_file_without_the_poison(staff, case):
    response = staff.post(f"incidents/{case}/report")
    assert response.headers["Content-Disposition"] == f'attachment; filename="{case}.json"'
    assert response.json()["counts"]["unknown"] == 1
    assert "evil.test" not in response.html


@pytest.mark.parametrize("target", ["record", "run", "unread"])
def test_every_page_opens_for_each_kind_of_case(acme, staff, made, target):
    named = {"record": made.note, "run": made.run}
    fields = {target: named[target]} if target in named else {"origin": "https://unread.test"}
    id = quarantine(acme.security, **fields).traced().id
    for path in case_pages(id, made.unknown):
        missing = target == "unread" and "effects" in path
        assert staff.get(path, 404 if missing else 200).words


def test_only_security_staff_see_the_reach_or_act(sign_in, made, case):
    other = sign_in("reviewer", "admin")
    overview, *guarded = case_pages(case, made.unknown)
    brief = other.get(overview).html
    assert "Poisoned." in brief
    assert "high-risk" not in brief
    for path in [*guarded, new_case(kind="uri", value=PAGE), "incidents/erase/"]:
        other.get(path, 403)
        other.post(path, GROUNDS, outcome="stands", all="", expect=403)
    other.get("incidents/sources/", 403)
    other.get(f"{overview}progress", 403)
    other.post(f"{overview}report", expect=403)
    sign_in("security").get(f"incidents/report/{made.proposed}/", 403)
    sign_in("reviewer").get("incidents/policies/", 403)
    assert (state(case), Reconciliation.objects.count()) == ("open", 0)


def test_another_tenant_finds_none_of_it(sign_in, rival, made, case):
    outsider = sign_in(cast=rival)
    overview, *forms = case_pages(case, made.unknown)
    forms += [new_case(kind="record", value=made.note), f"incidents/report/{made.proposed}/"]
    forms += [f"incidents/erase/?kind=source&value={made.source}"]
    for path in forms:
        outsider.get(path, 404)
        outsider.post(path, GROUNDS, understood="on", expect=404)
    outsider.get(overview, 404)
    outsider.get(f"{overview}progress", 404)
    outsider.post(f"{overview}report", expect=404)
    assert "No cases" in outsider.get("incidents/").words
    assert "No source matches" in outsider.get("incidents/sources/", uri=PAGE).words


def test_ten_times_the_rows_take_no_more_queries(acme, staff):
    def cost(uri, size):
        made = [spread(acme, f"{POISON} {uri} {n}", uri, f"{uri}-{n}") for n in range(size)]
        case = quarantine(acme.security, uri=uri).traced()
        for each in made:
            quarantine(acme.security, record=each.summary)
            case.post(f"effects/{each.confirmed}", outcome="stands", evidence="Seen.")
        run_worker()
        paths = ["incidents/", f"incidents/sources/?uri={uri}", new_case(kind="uri", value=uri)]
        counts = []
        for path in paths + case_pages(case.id, made[0].unknown):
            with CaptureQueriesContext(connection) as queries:
                staff.get(path)
            counts.append(len(queries))
        return counts

    assert cost("https://a.test/", 1) == cost("https://b.test/", 10)


def test_a_mended_address_is_allowed_again(acme, staff):
    case = quarantine(acme.security, uri=PAGE)

    staff.post(f"incidents/{case.id}/lift/", GROUNDS, until="2020-01-01 12:00")

    assert case.get().until.startswith("2020-01-01T12:00")
    assert "allowed new fetches" in staff.get(f"incidents/{case.id}/").words
