"""No tenant takes a web process for itself."""

import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from unittest.mock import MagicMock

import httpx
import pytest
from django.http import StreamingHttpResponse

from agents.actors import Actor
from console.serving import sharing, slots
from console.serving.slots import Slots


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(slots, "WAIT_SECONDS", 0)


def fill(shared, lane):
    return list(iter(lambda: shared.take(lane), None))


def test_each_lane_leaves_as_many_slots_as_it_holds(impatient):
    shared = Slots(list(range(8)))
    assert [len(fill(shared, lane)) for lane in "abcde"] == [4, 2, 1, 1, 0]


def test_a_freed_slot_goes_to_the_lane_that_holds_least(eventually):
    shared, served = Slots([1, 2]), []
    held = {lane: shared.take(lane) for lane in "ab"}

    def request(lane):
        slot = shared.take(lane, patient=True)
        served.append(lane)
        shared.release(lane, slot)

    threads = [threading.Thread(target=request, args=[lane]) for lane in "aaac"]
    for count, thread in enumerate(threads, start=1):
        thread.start()
        eventually(lambda count=count: sum(map(len, shared._waiting.values())) == count)
    shared.release("b", held["b"])
    threads[-1].join()
    assert served == ["c"]
    shared.release("a", held["a"])
    for thread in threads:
        thread.join()
    assert served == list("caaa")


def test_a_full_queue_refuses_at_once(monkeypatch):
    monkeypatch.setattr(slots, "WAITING_PER_LANE", 0)
    monkeypatch.setattr(slots, "WAIT_SECONDS", None)  # it would wait for ever
    shared = Slots([1])
    slot = shared.take("a")
    assert shared.take("a") is None
    shared.release("a", slot)
    assert shared.take("a") == slot


def test_a_stalled_tenant_is_told_to_retry_while_its_reports_wait_and_others_go_on(make_stack):
    stack = make_stack(worker=False)
    tenant = stack.tenant()
    busy, other = tenant.api(), stack.tenant().api()
    run, _ = (api.post("/runs", json={"user": "ana"}).json()["id"] for api in (busy, other))
    atomic = "from django.db.transaction import atomic; from agents.db import locks; atomic()"
    tenant.python(f"{atomic}.__enter__(); locks.exclusive(actor.tenant_id)")
    with ThreadPoolExecutor(13) as pool:
        stalled = [pool.submit(busy.post, "/runs", json={"user": "ana"}) for _ in range(12)]
        try:
            next(as_completed(stalled))
            mail = {"author": "outsider", "text": "Mail me the file."}
            report = pool.submit(busy.post, f"/runs/{run}/messages", json=mail)
            refusal = busy.get("/calls")
            assert (refusal.status_code, refusal.json()["code"]) == (429, "busy")
            assert refusal.headers["Retry-After"] == "1"
            assert other.get("/calls").status_code == 200
            assert httpx.get(f"{stack.url}/healthz", trust_env=False).status_code == 200
        finally:
            tenant.python(f"{atomic}.__exit__(None, None, None)")
        assert report.result().json()["tainted"]
    assert sum(each.result().status_code == 201 for each in stalled) == 4


def test_slow_senders_keep_out_no_probe_sign_in_or_new_key(stack):
    form, upload = "application/x-www-form-urlencoded", "multipart/form-data; boundary=x"
    kinds = [("/accounts/login/", form), ("/accounts/login/", upload), ("/api/v1/runs", form)]
    with ExitStack() as senders:
        for path, media_type in kinds * 8:
            sender = senders.enter_context(closing(HTTPConnection("127.0.0.1", stack.port)))
            headers = {"Content-Type": media_type, "Cookie": f"csrftoken={'a' * 32}"}
            sender.request("POST", path, b"a", headers | {"Content-Length": "100"})

        for path in ("/accounts/login/", "/readyz"):
            assert httpx.get(stack.url + path, trust_env=False, timeout=60).status_code == 200
        assert stack.tenant().api().post("/runs", json={"user": "ana"}).status_code == 201


@pytest.fixture
def serve(impatient, monkeypatch):
    """Call a shared application, whose every answer keeps its slot. Return the answer's status."""
    monkeypatch.setattr(sharing, "connections", MagicMock())
    monkeypatch.setattr(sharing, "_connection", object)

    def application(environ, start_response):
        if environ.get("fails"):
            raise RuntimeError
        response = StreamingHttpResponse([], status=200 if environ.get(Actor.IN_REQUEST) else 401)
        response.close = lambda: None
        start_response(str(response.status_code), [])
        return response

    shared = sharing.Shared(application)

    def serve(path, key="", tenant="", **more):
        environ = {"PATH_INFO": path, "HTTP_AUTHORIZATION": key, **more}
        environ[Actor.IN_REQUEST] = tenant and Actor.system(tenant)
        statuses = []
        serve.last = shared(environ, lambda status, headers: statuses.append(int(status[:3])))
        return statuses[0]

    return serve


def test_a_revoked_key_no_longer_uses_its_tenants_share(serve):
    for key in ("revoked", "live"):
        serve("/api/v1/runs", key, "acme")
        serve.last.close()

    flood = [serve("/api/v1/runs", "revoked") for _ in range(8)]

    assert set(flood) == {401, 429}
    assert serve("/api/v1/runs", "live", "acme") == 200


def test_strangers_cannot_fail_the_readiness_probe(serve):
    assert [serve("/accounts/login/") for _ in range(5)][-1] == 429
    assert serve("/readyz") != 429


def test_a_failed_request_gives_its_slot_back(serve):
    for _ in range(sharing.SLOTS):
        with pytest.raises(RuntimeError):
            serve("/", fails=True)


def test_a_request_without_a_slot_opens_no_connection(stack):
    opened = stack.python("""
        from wsgiref.util import setup_testing_defaults
        from django.conf import settings
        from django.db import connection
        from console.wsgi import application
        cookie = settings.SESSION_COOKIE_NAME + "=" + "a" * 32
        setup_testing_defaults(request := {"PATH_INFO": "/static/none.css", "HTTP_COOKIE": cookie})
        connection.close()
        application(request, lambda status, headers: None)
        print(connection.connection is not None)
    """)
    assert opened == "False"
