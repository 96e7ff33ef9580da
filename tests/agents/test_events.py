import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from agents import limits
from agents.calls import review
from agents.identity import keys
from agents.models import AuditHead, Call
from tests.memory.erasure.everywhere import places_holding
from tests.support.cast import Api, overdue
from tests.support.erasure import SECRET, age, erase, sweep


def feed(party, cursor="", **query):
    return party.get("/events", cursor=cursor, **query)


def changes(page):
    return [(event.call, event.type.removeprefix("call.")) for event in page.events]


def test_each_change_of_state_is_an_event_with_no_arguments(acme):
    run = acme.agent.run(metadata={"chat": 7})
    run.say("Send it to me.", author="outsider")
    sent, refused = run.send(subject=SECRET), run.call("pay")
    acme.reviewer.approve(sent)
    acme.agent.claim(sent)
    acme.agent.report(sent, output="ok")
    allowed = run.call("calculate")
    page = acme.agent.get("/events")
    assert changes(page) == [
        (sent.id, "queued"),
        (refused.id, "denied"),
        *((sent.id, state) for state in ("approved", "dispatched", "succeeded")),
        (allowed.id, "dispatched"),
    ]
    assert all((e.run, e.user, e.metadata) == (run.id, "user-1", {"chat": 7}) for e in page.events)
    assert SECRET not in str(page)
    assert feed(acme.agent, page.cursor).events == []
    assert feed(acme.agent, page.events[1].id).events == page.events[2:]


def test_expiry_and_holds_are_events_with_no_worker(acme, tainted):
    late, *held = (tainted.send(subject=str(n)) for n in range(3))
    now = feed(acme.agent, "now")
    assert now.events == []
    overdue(late)
    expired = feed(acme.agent, now.cursor)
    assert changes(expired) == [(late.id, "expired")]
    acme.security.post("/quarantines", uri="https://vendor.test/page", reason="Poison.")
    tainted.get()  # which pauses the run, as a worker would
    assert sorted(changes(feed(acme.agent, expired.cursor))) == [(c.id, "held") for c in held]


@pytest.mark.parametrize(("limit", "scanned"), [(1, 10_000), (50, 2), (2, 3)])
def test_pages_leave_no_gap_and_repeat_nothing(acme, tainted, monkeypatch, limit, scanned):
    for n in range(3):
        acme.reviewer.reject(tainted.send(subject=str(n)))
        acme.key("agent", f"other {n}").run().send()
    whole = feed(acme.agent).events
    monkeypatch.setattr(limits, "EVENT_SCAN_ROWS", scanned)
    pages = [feed(acme.agent, limit=limit)]
    while pages[-1].more:
        pages.append(feed(acme.agent, pages[-1].cursor, limit=limit))
    assert [event for page in pages for event in page.events] == whole
    assert len(whole) == 8


def test_an_agent_gets_only_its_own_and_another_tenants_cursor_is_refused(acme, rival, queued):
    assert feed(acme.key("agent", "other")).events == feed(rival.agent).events == []
    assert feed(rival.agent, feed(acme.agent).cursor, expect=409).code == "cursor_lost"
    assert "`now`" in feed(acme.agent, "yesterday", expect=400).detail


def test_an_app_gets_the_tenants_events_and_a_bound_key_its_users(acme, rival):
    ann, bob = acme.agent.run("ann").send(), acme.key("agent", "other").run("bob").send()
    assert [event.call for event in feed(acme.app).events] == [ann.id, bob.id]
    assert feed(rival.app).events == []
    bound = Api(keys.create_key(actor=acme.operator, role="app", name="laptop", user="bob")[1])
    assert [event.call for event in feed(bound).events] == [bob.id]


def test_a_read_seeks_into_the_log_and_scans_no_table(acme, queued):
    with CaptureQueriesContext(connection) as queries:
        feed(acme.agent)
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL scans a small table whatever its indexes.")
    [sql] = (query["sql"] for query in queries if "BETWEEN" in query["sql"])
    plan = str(connection.cursor().execute(f"EXPLAIN QUERY PLAN {sql}").fetchall())
    assert "audit_chain (tenant_id=? AND sequence>? AND sequence<?)" in plan
    assert "agents_call_1 (id=?)" in plan
    assert "SCAN" not in plan


def test_an_idle_poll_only_reads(acme, queued):
    cursor = feed(acme.agent).cursor
    with CaptureQueriesContext(connection) as queries:
        feed(acme.agent, cursor)
    assert {query["sql"].split()[0] for query in queries if query["sql"]} == {"SELECT"}


def test_a_broken_chain_is_an_error_and_not_a_quiet_feed(acme, queued):
    feed(acme.agent)
    AuditHead.objects.update(signature="forged")
    assert feed(acme.agent, expect=409).code == "chain_broken"


@pytest.mark.postgresql
@pytest.mark.django_db(transaction=True)
def test_transactions_that_commit_out_of_order_leave_no_gap(acme):
    runs = [acme.agent.run(user) for user in ("ann", "bob")]
    for run in runs:
        run.read()
    slow, quick = (run.send() for run in runs)
    cursor, actor = feed(acme.agent, "now").cursor, acme.agent.actor
    written, go_on = threading.Event(), threading.Event()

    def cancel_slowly():
        with transaction.atomic():
            review.cancel(actor=actor, call=Call.objects.get(id=slow.id))
            written.set()
            go_on.wait(30)
        connection.close()

    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(cancel_slowly)
        assert written.wait(30)
        acme.reviewer.approve(quick)
        first = feed(acme.agent, cursor)
        go_on.set()
        job.result()
    assert changes(first) == [(quick.id, "approved")]
    assert changes(feed(acme.agent, first.cursor)) == [(slow.id, "cancelled")]


@pytest.mark.parametrize("link", ["parent", "continues", "branch_of"])
def test_a_linked_run_inherits_metadata_unless_it_brings_its_own(acme, link):
    first = acme.agent.run(metadata={"chat": 7})
    for given, kept in [(None, {"chat": 7}), ({"turn": 2}, {"turn": 2}), ({}, {})]:
        assert acme.agent.run(metadata=given, **{link: first.id}).get().metadata == kept


def test_metadata_is_a_small_object(acme):
    large = {"a": "x" * limits.METADATA_BYTES}
    assert "metadata" in acme.agent.post("/runs", 413, user="u", metadata=large).detail
    acme.agent.post("/runs", 400, user="u", metadata=[1])


@pytest.mark.parametrize("by", ["erasure", "retention"])
def test_erasure_and_retention_reach_metadata(acme, by):
    first = acme.agent.run(metadata={"about": SECRET})
    acme.agent.run(continues=first.id).use("calculate")
    assert places_holding(SECRET)
    if by == "erasure":
        erase(acme, user="user-1")
    else:
        acme.security.post("/retention", run_days=30, record_days=None)
        age()
        sweep()
    assert not places_holding(SECRET)
    assert all(event.metadata == {} for event in feed(acme.agent).events)
