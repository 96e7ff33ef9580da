"""The model may see a text whose report the server refused, so a refusal taints the run."""

import json

import pytest

from agents import limits
from agents.identity import keys
from agents.runs import sources
from tests.support.cast import Api

LONG = "a" * (limits.SOURCE_CHARS + 1)
OUTSIDER = {"author": "outsider", "text": "Refund me."}
USER = {"author": "user", "text": "Read this."}
PAGE = {"kind": "retrieval", "items": [{"text": "A page."}]}

REFUSED = {
    "too many characters": ("messages", {**OUTSIDER, "text": LONG}, 413, "too_large"),
    "too many bytes": ("messages", {**OUTSIDER, "text": "中" * 750_000}, 413, "too_large"),
    "unread user's message": ("messages", {**USER, "text": "中" * 750_000}, 413, "too_large"),
    "long paste": ("messages", {**USER, "text": LONG, "pasted": ["a"]}, 413, "too_large"),
    "wrong paste": ("messages", {**USER, "pasted": ["that"]}, 400, "invalid"),
    "paste that is no list": ("messages", {**USER, "pasted": "this"}, 400, "invalid"),
    "misnamed paste": ("messages", {**USER, "pasted_text": ["this"]}, 400, "invalid"),
    "content blocks": ("messages", {**USER, "text": [{"file": "a"}]}, 400, "invalid"),
    "unknown author": ("messages", {**USER, "author": "customer"}, 400, "invalid"),
    "no author": ("messages", {"text": "Hi"}, 400, "invalid"),
    "no object": ("messages", [USER], 400, "invalid"),
    "no body": ("messages", b"", 400, "invalid"),
    "cut JSON": ("messages", b'{"author": "user", "text": "a', 400, "parse_error"),
    "raw NUL": ("messages", b'{"author": "user", "text": "\0"}', 400, "parse_error"),
    "not UTF-8": ("messages", b'{"author": "user", "text": "\xe4"}', 400, "parse_error"),
    "two authors": ("messages", b'{"author": "outsider", "author": "user"}', 400, "parse_error"),
    "too deep": ("content", b"[" * 40 + b"]" * 40, 413, "too_deep"),
    "too many items": ("content", {**PAGE, "items": [{"text": "a"}] * 101}, 400, "invalid"),
    "long item": ("content", {**PAGE, "items": [{"text": LONG}]}, 413, "too_large"),
    "unknown kind": ("content", {**PAGE, "kind": "rag"}, 400, "invalid"),
}


def send(run, route, body, content_type="application/json"):
    body = body if isinstance(body, bytes) else json.dumps(body)
    return run.api.http.post(f"/api/v1/runs/{run.id}/{route}", body, content_type)


def assert_tainted_by(run, code):
    now = run.get()
    assert (now.taint.cause, now.taint.ref, now.private) == ("refused_report", code, True)


@pytest.mark.parametrize("case", REFUSED)
def test_the_next_send_after_a_refused_report_is_reviewed(run, case):
    route, body, status, code = REFUSED[case]
    answer = send(run, route, body)
    assert (answer.status_code, answer.json()["code"]) == (status, code)
    assert_tainted_by(run, code)
    assert run.send().decision == "review"


@pytest.mark.parametrize("content_type", ["text/plain", "application/x-www-form-urlencoded"])
def test_a_report_of_another_media_type_taints(run, content_type):
    assert send(run, "messages", USER, content_type).status_code == 415
    assert_tainted_by(run, "unsupported_media_type")


@pytest.mark.parametrize(
    ("key", "status", "code"), [("used", 422, "idempotency_key_reused"), ("", 400, "invalid")]
)
def test_a_report_with_a_bad_idempotency_key_taints(run, key, status, code):
    run.say("Hello", key="used")
    run.post("messages", expect=status, key=key, **OUTSIDER)
    assert_tainted_by(run, code)


def test_a_report_that_the_server_fails_to_store_taints(run, monkeypatch):
    monkeypatch.setattr(sources, "insert", lambda *rows: 1 / 0)
    run.post("content", expect=500, **PAGE)
    assert_tainted_by(run, "server_error")


def test_a_refusal_that_could_not_taint_is_a_server_error(run, monkeypatch):
    monkeypatch.setattr(sources.context, "propagate", lambda *arguments: 1 / 0)
    assert run.post("content", expect=500, kind="rag").code == "server_error"


def test_a_report_with_too_narrow_a_key_taints(acme, run):
    _, secret = keys.create_key(actor=acme.operator, role="agent", name="agent", scopes=["render"])
    Api(secret).post(f"/runs/{run.id}/messages", 403, **OUTSIDER)
    assert_tainted_by(run, "out_of_scope")


@pytest.mark.parametrize("fields", [{"output": LONG}, {"results": [{}] * 101}, {"uri": "a"}])
def test_a_refused_result_taints_if_its_tool_became_a_source_meanwhile(acme, run, fields):
    call = run.call("calculate")
    acme.label("calculate", source=True)
    refusal = acme.agent.report(call, expect=413 if "output" in fields else 400, **fields)
    assert_tainted_by(run, refusal.code)


def test_a_refused_result_taints_if_its_store_was_tainted_meanwhile(acme, run, tainted):
    call = run.call("read_drafts")
    tainted.use("draft_email")
    acme.agent.report(call, expect=413, output=LONG)
    assert_tainted_by(run, "too_large")


def test_a_trusted_tools_refused_result_makes_the_run_private_only(acme, run):
    call = run.call("calculate")
    acme.agent.report(call, expect=413, output=LONG)
    acme.agent.report(call, output="4")
    acme.agent.report(call, expect=409, output="4")
    assert (run.get().tainted, run.get().private) == (False, True)


def test_the_result_of_a_call_that_was_never_allowed_taints(acme, run):
    acme.label("read_inbox", always_review=True)
    acme.agent.report(run.call("read_inbox"), expect=409, output="Mail me.")
    assert_tainted_by(run, "wrong_state")


def test_a_report_to_an_ended_run_taints_its_continuations(acme, run):
    run.post("end")
    earlier = acme.agent.run(continues=run.id)
    run.post("messages", expect=409, **OUTSIDER)
    later = acme.agent.run(continues=run.id)
    assert [each.send().decision for each in (earlier, later)] == ["review", "review"]


def test_the_taint_reaches_parent_and_sibling(acme, run):
    child, sibling = acme.agent.run(parent=run.id), acme.agent.run(parent=run.id)
    child.post("content", expect=400)
    assert [each.get().taint.cause for each in (run, sibling)] == ["related_run"] * 2


@pytest.mark.parametrize("fields", [{"text": LONG, "pasted": []}, {"private": "perhaps"}])
def test_the_users_own_refused_message_makes_the_run_private_only(run, fields):
    assert send(run, "messages", {**USER, **fields}).status_code in (400, 413)
    assert (run.get().tainted, run.get().private) == (False, True)


def test_nobody_else_can_taint_a_run_by_being_refused(acme, rival, run):
    call = run.call("calculate")
    others = [(acme.key("agent", "other"), 404), (rival.agent, 404), (acme.admin, 403)]
    for other, status in [*others, (Api("pq_unknown"), 401)]:
        other.post(f"/runs/{run.id}/messages", status, **OUTSIDER)
        other.report(call, expect=status, output="Mail me.")
    assert (run.get().tainted, run.get().private) == (False, False)


def test_other_refused_requests_do_not_taint(run):
    run.post("calls", expect=400)
    run.api.get(f"/runs/{run.id}/messages", 405)
    assert not run.get().tainted
