import json
import socket
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from agents import limits
from agents.dispatch.connectors import new_webhook_secret
from agents.dispatch.status_check import ask_owner, settle_by_asking
from agents.errors import Conflict, Forbidden, NotFound
from agents.models import Call
from tests.support.cast import MAIL
from tests.support.sinks import Listener
from tests.support.waiting import free_port


def test_the_request_is_signed_and_the_response_is_the_result(hook, listener):
    listener.reply(201, '{"ticket": "Nº 7"}')
    call = hook.send(body="Grüße 🙂")
    [request] = listener.requests
    event = Webhook(hook.secret).verify(request.body, dict(request.headers))
    with pytest.raises(WebhookVerificationError):
        Webhook(new_webhook_secret()).verify(request.body, dict(request.headers))
    assert (request.method, request.path, event["type"]) == ("POST", "/hook?v=1", "call.execute")
    assert event["data"]["arguments"] == {**MAIL, "body": "Grüße 🙂"}
    assert request.headers["webhook-id"] == request.headers["Idempotency-Key"] == call.id
    assert (call.state, call.result.text) == ("succeeded", '{"ticket": "Nº 7"}')
    assert call.receipt == {"connector": "out", "idempotency_key": call.id, "http_status": 201}


@pytest.mark.parametrize(
    ("status", "state"),
    [
        (202, "unknown"),
        (204, "succeeded"),
        (303, "unknown"),
        (307, "failed"),
        (404, "failed"),
        (429, "failed"),
        (500, "unknown"),
        (503, "unknown"),
    ],
)
def test_the_status_decides_and_nothing_is_followed_or_retried(hook, listener, status, state):
    listener.reply(status, headers={"Location": f"{listener.url}/other", "Retry-After": 0})
    call = hook.send()
    assert (call.state, len(listener.requests)) == (state, 1)
    assert str(status) in call.result.text


def test_no_connection_is_a_failure_but_a_dropped_one_is_unknown(hook, listener):
    listener.respond = lambda request: None
    assert (hook.send().state, len(listener.requests)) == ("unknown", 1)
    hook.configure(url=f"http://127.0.0.1:{free_port()}")
    assert hook.send().state == "failed"


def test_a_long_or_binary_response_is_kept_and_marked_as_cut(hook, listener):
    listener.reply(200, b"\0\xff" + b"x" * limits.WEBHOOK_ANSWER_BYTES)
    call = hook.send()
    assert (call.state, call.result.truncated) == ("succeeded", True)
    assert len(call.result.text) == limits.WEBHOOK_ANSWER_BYTES


@contextmanager
def dripping(start):
    def serve():
        with suppress(OSError), server.accept()[0] as peer:
            peer.sendall(start)
            while True:
                peer.sendall(b"x")
                time.sleep(0.1)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{server.getsockname()[1]}"


@pytest.mark.parametrize("interim", [b"100 Continue", b"102 Processing", b"103 Early Hints"])
def test_an_interim_answer_is_not_the_outcome(hook, interim):
    answers = b"HTTP/1.1 %s\r\nLink: </a>\r\n\r\nHTTP/1.1 201 OK\r\nContent-Length: 1\r\n\r\n"
    with dripping(answers % interim) as url:
        hook.configure(url=url)
        call = hook.send()
    assert (call.state, call.receipt["http_status"], call.result.text) == ("succeeded", 201, "x")


@pytest.mark.parametrize(
    ("start", "state"), [(b"HTTP/1.1 ", "unknown"), (b"HTTP/1.1 200 OK\r\n\r\n", "succeeded")]
)
def test_a_dripping_server_is_cut_off_at_the_labels_timeout(acme, hook, start, state):
    acme.label("send_email", timeout_seconds=1)
    with dripping(start) as url:
        hook.configure(url=url, timeout_seconds=600)
        call = hook.send()
    assert (call.state, call.result.truncated) == (state, state == "succeeded")


def test_https_checks_the_certificate(hook, tls):
    with Listener() as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        states = []
        for host in ("127.0.0.1", "localhost"):
            hook.configure(url=f"https://{host}:{server.port}")
            states.append(hook.send().state)
        server.shutdown()
    assert (states, len(server.requests)) == (["failed", "succeeded"], 1)


def test_the_response_of_a_source_taints_the_run(acme, hook, listener):
    acme.label("send_email", source=True)
    call = hook.send()
    assert call.run.tainted
    assert not call.result.trusted


@pytest.fixture
def unknown(hook, listener):
    hook.configure(status_url=f"{listener.url}/status")
    listener.reply(502)
    return hook.send()


@pytest.mark.parametrize("status", ["succeeded", "failed"])
def test_the_owners_answer_settles_an_unknown_call(hook, listener, unknown, reviewer, status):
    listener.reply(200, json.dumps({"idempotency_key": unknown.id, "status": status}))
    assert settle_by_asking(actor=reviewer, call=unknown).state == status
    question = listener.requests[-1]
    event = Webhook(hook.secret).verify(question.body, dict(question.headers))
    assert (question.path, event["type"]) == ("/status", "call.status")
    assert event["data"] == {"idempotency_key": unknown.id, "tool": "send_email"}
    assert question.headers["webhook-id"] != unknown.id


def test_anything_but_a_clear_answer_leaves_the_call_unknown(listener, unknown, reviewer):
    about = {"idempotency_key": unknown.id}
    for status, body in [
        (404, json.dumps({**about, "status": "failed"})),
        (200, json.dumps({**about, "status": "unknown"})),
        (200, json.dumps({**about, "status": "approved"})),
        (200, json.dumps({"idempotency_key": "other", "status": "failed"})),
        (200, "OK"),
        (200, "[" * 100_000),
    ]:
        listener.reply(status, body)
        with pytest.raises(Conflict):
            settle_by_asking(actor=reviewer, call=unknown)
    assert Call.objects.get(id=unknown.id).state == "unknown"


def test_only_the_tenants_staff_ask_and_only_at_a_status_url(acme, rival, hook, listener, unknown):
    with pytest.raises(Forbidden):
        ask_owner(actor=acme.agent.actor, call=unknown)
    with pytest.raises(NotFound):
        ask_owner(actor=rival.security.actor, call=unknown)
    hook.configure(status_url="")
    with pytest.raises(Conflict, match="no status_url"):
        ask_owner(actor=acme.security.actor, call=unknown)
    assert len(listener.requests) == 1


def test_nothing_is_sent_to_a_refused_address(hook, listener, monkeypatch):
    monkeypatch.setattr("agents.net.connection.is_cloud_internal", lambda address: True)
    call = hook.send()
    assert (call.state, listener.requests) == ("failed", [])
    assert "link-local" in call.result.text
