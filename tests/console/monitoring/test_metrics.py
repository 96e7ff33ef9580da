import re
from datetime import timedelta

import httpx
import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from agents import tasks
from agents.audit import chain
from agents.models import AuditEvent, Call
from console.monitoring import heartbeat
from memory.models import Case
from tests.memory.quarantine.cast import quarantine, run_worker
from tests.support.cast import overdue

TOKEN = "a token for the scraper"
HEADERS = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(autouse=True)
def _token(settings):
    settings.METRICS_TOKEN = TOKEN


def parsed(text):
    """By name and label values, these in the order of their names."""
    return {
        (sample.name.removeprefix("pratique_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def scrape():
    return parsed(Client().get("/metrics", headers=HEADERS, HTTP_HOST="10.0.0.7").text)


def test_only_the_token_opens_them(acme, settings):
    assert acme.admin.http.get("/metrics").status_code == 401
    assert Client().get("/metrics").status_code == 401
    settings.METRICS_TOKEN = ""
    assert Client().get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404


def test_each_decision_is_counted_once(tainted):
    for total in (1, 2):
        call = tainted.send()
        assert scrape()["audit_unsealed_rows",] > 0
        chain.seal_new()
        heartbeat.beat()
        heartbeat.beat()
        assert scrape()["decisions_total", "review", call.rule, "acme"] == total
    assert scrape()["audit_unsealed_rows",] == 0


def test_queue_age_and_unknown_outcomes_follow_the_calls(acme, rival, queued):
    Call.objects.update(created_at=timezone.now() - timedelta(hours=1))
    assert scrape()["queue_age_seconds", "acme"] >= 3600
    assert scrape()["queue_age_seconds", "acme-corp"] == 0
    acme.reviewer.approve(queued)
    assert scrape()["dispatch_lag_seconds", "acme"] == 0  # the harness's to claim
    acme.agent.claim(queued)
    overdue(queued)
    tasks.sweep()
    assert (scrape()["calls", "unknown", "acme"], scrape()["queue_age_seconds", "acme"]) == (1, 0)


def test_a_send_that_no_worker_takes_shows_as_lag(approved):
    Call.objects.update(executor="smtp", reviewed_at=timezone.now() - timedelta(hours=1))
    assert scrape()["dispatch_lag_seconds", "acme"] >= 3600


def test_propagation_lags_until_a_worker_has_finished(acme, run):
    quarantine(acme.security, source=run.read())
    Case.objects.update(created_at=timezone.now() - timedelta(hours=1))
    heartbeat.beat()
    assert scrape()["propagation_lag_seconds", "acme"] >= 3600
    run_worker()
    heartbeat.beat()
    assert scrape()["propagation_lag_seconds", "acme"] == 0
    acme.agent.run().read()  # the standing quarantine catches it
    assert scrape()["propagation_lag_seconds", "acme"] < 3600


def test_no_scrape_reads_through_finished_calls_or_the_sealed_log(queued):
    chain.seal_new()
    call, event = Call.objects.filter(state="succeeded").values()[0], AuditEvent.objects.values()[0]
    Call.objects.bulk_create(Call(**call | {"id": f"call_{n}"}) for n in range(2000))
    AuditEvent.objects.bulk_create(AuditEvent(**event | {"id": None}) for _ in range(2000))
    with CaptureQueriesContext(connection) as queries:
        scrape()
    explain = "EXPLAIN QUERY PLAN"
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("ANALYZE agents_call, agents_auditevent")
            explain = "EXPLAIN"
        for query in queries.captured_queries:
            cursor.execute(f"{explain} {query['sql']}")
            plan = "\n".join(str(row[-1]) for row in cursor.fetchall())
            waiting_only = "call_in_queue|call_by_conversation"  # indexes with no finished call
            by_state = re.search(rf"(SEARCH|Index Cond).*\bstate\b|{waiting_only}", plan)
            assert "agents_call" not in plan or by_state, plan
            assert "agents_auditevent" not in plan or "audit_unsealed" in plan, plan


def test_a_real_install_reports_its_worker_and_the_decisions_of_every_process(
    make_stack, eventually
):
    stack = make_stack(serve=False, env={"PRATIQUE_METRICS_TOKEN": TOKEN})
    stack.start_server("--workers", "2")
    api = stack.tenant("acme").api()
    run = api.post("/runs", json={"user": "u"}).json()["id"]
    for number in range(10):
        body = {"tool": "look", "arguments": {"n": number}}
        api.post(f"/runs/{run}/calls", json=body, headers={"Connection": "close"})

    def get(path):
        return httpx.get(f"{stack.url}{path}", headers=HEADERS, trust_env=False, timeout=30)

    def decisions():
        figures = parsed(get("/metrics").text)
        return sum(value for name, value in figures.items() if name[0] == "decisions_total")

    assert (get("/readyz").status_code, get("/readyz").json()["worker"]) == (200, "absent")
    assert parsed(get("/metrics").text)["worker_up",] == 0
    stack.start_worker()
    eventually(lambda: decisions() == 10 and get("/readyz").json()["worker"] == "ok")
    assert {decisions() for _ in range(6)} == {10}
    assert parsed(get("/metrics").text)["worker_up",] == 1


def test_calls_that_wait_for_their_users_are_counted_apart(user, queued):
    found = scrape()
    assert found["calls_for_users", "acme"] == 1
    assert found["calls", "queued", "acme"] == found["queue_age_seconds", "acme"] == 0
