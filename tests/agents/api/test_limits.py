import re
from pathlib import Path

import pytest

from agents import limits
from agents.models import Source, Tool
from tests.support.cast import overdue

DOC = Path(__file__).parents[3] / "docs" / "limits.md"
# Thresholds and bounds on the server's own work, which the page leaves out.
INTERNAL = {
    "CARD_VALUES",
    "DISTINCTIVE_CHARS",
    "EVIDENCE_CHARS",
    "EVIDENCE_SEARCHES",
    "EVIDENCE_SOURCES",
    "FINDING_SPANS",
    "GLANCE_ROWS",
    "GRAPH_NODES",
    "IMAGE_GRANT_SECONDS",
    "INSIGHT_CALLS",
    "LINEAGE_STEPS",
    "MATERIAL_CHARS",
    "NOTIFY_GAP_SECONDS",
    "NOTIFY_GATHER_SECONDS",
    "NOTIFY_RETRY_SECONDS",
    "ORDER_CALLS",
    "PREVIEW_LEVELS",
    "PREVIEW_NODES",
    "RANKED_RECORDS",
    "REPLAY_CHARS",
    "SUGGESTION_CALLS",
    "SUGGESTION_CHARS",
    "TELLING_CHARS",
}


def test_the_manual_states_each_limit_that_a_user_can_meet():
    rows = re.findall(r"^\| `(\w+)` \| ([\d,]+)(?: (KiB|MiB))? \|", DOC.read_text(), re.M)
    scale = {"": 1, "KiB": 1024, "MiB": 1024**2}
    stated = {name: int(number.replace(",", "")) * scale[unit] for name, number, unit in rows}
    listed = {name for name in vars(limits) if name.isupper()} - INTERNAL
    assert stated == {name: getattr(limits, name) for name in listed}


def nested(depth):
    return {"a": nested(depth - 1)} if depth > 1 else {}


def test_json_nests_only_so_deep(acme, run):
    run.call("calculate", nested(limits.JSON_DEPTH - 1))
    assert run.call("calculate", nested(limits.JSON_DEPTH), expect=413).code == "too_deep"
    assert acme.agent.http.post("/api/v1/runs", "[" * 10**6, "application/json").status_code == 413


def test_a_body_is_bounded(acme):
    acme.agent.post("/runs", 413, user="kim", ignored="a" * limits.BODY_BYTES)


def test_arguments_and_content_are_bounded_together_in_bytes(acme, run, queued, monkeypatch):
    monkeypatch.setattr(limits, "ARGUMENT_BYTES", 4000)  # so that no body is too large
    half = "é" * (limits.ARGUMENT_BYTES // 4)
    run.call("calculate", {"a": half})
    run.call("calculate", {"a": half}, content={"b": half}, expect=413)
    acme.reviewer.approve(queued, arguments={"a": half * 2}, expect=413)


def test_a_result_that_is_too_long_can_be_reported_again_cut(acme, run):
    call, text = run.call("search"), "a" * limits.SOURCE_CHARS
    acme.agent.report(call, output=text + "a", expect=413)
    kept = acme.agent.report(call, output=text, uri=text, truncated=True).source
    source = Source.objects.get(id=kept)
    assert (source.truncated, len(source.uri)) == (True, limits.URI_CHARS)


@pytest.mark.parametrize(
    ("route", "most", "body"),
    [
        ("calls/batch", limits.CALLS_PER_BATCH, lambda n: {"calls": [{"tool": "calculate"}] * n}),
        ("content", limits.SOURCES_PER_REPORT, lambda n: {"kind": "paste", "items": [{}] * n}),
        ("calls", limits.NAME_CHARS, lambda n: {"tool": "a" * n}),
    ],
)
def test_a_request_may_reach_its_limit_but_not_pass_it(run, route, most, body):
    run.post(route, **body(most))
    assert str(most) in run.post(route, expect=400, **body(most + 1)).detail


def test_a_reason_and_a_task_are_bounded(acme, queued):
    acme.reviewer.reject(queued, reason="a" * (limits.REASON_CHARS + 1), expect=400)
    acme.agent.post("/runs", 400, user="kim", task="a" * (limits.TASK_CHARS + 1))
    acme.agent.post("/runs", 400, user="a" * (limits.USER_CHARS + 1))


def test_a_family_shares_one_bounded_queue(acme, tainted):
    calls = tainted.batch(*[("send_email", {})] * (limits.QUEUED_CALLS_PER_RUN + 1))
    assert [call.decision for call in calls[-2:]] == ["review", "deny"]
    child = acme.agent.run(parent=tainted.id)
    assert child.send().rule == "queue_full"
    acme.agent.act("cancel", calls[0])
    assert child.send().decision == "review"
    assert acme.agent.act("rerequest", calls[0], expect=409).code == "queue_full"


def test_child_runs_nest_only_so_deep(acme, run):
    for _ in range(limits.RUN_DEPTH):
        run = acme.agent.run(parent=run.id)
    acme.agent.post("/runs", 413, user="user-1", parent=run.id)


def test_only_live_children_count_against_their_limit(acme, run, monkeypatch):
    monkeypatch.setattr(limits, "LIVE_CHILD_RUNS", 2)
    children = [acme.agent.run(parent=run.id) for _ in range(2)]
    acme.agent.post("/runs", 413, user="user-1", parent=run.id)
    children[0].post("end")
    acme.agent.run(parent=run.id)


def test_urls_past_a_messages_limit_need_review(tainted):
    urls = [f"https://x.test/{n}" for n in range(limits.TYPED_URLS_PER_MESSAGE + 1)]
    tainted.say(" ".join(urls))
    decisions = [tainted.call("web_fetch", {"url": url}).decision for url in urls[-2:]]
    assert decisions == ["allow", "review"]


def test_tools_are_bounded_in_size_and_number(acme, monkeypatch):
    acme.agent.post(
        "/tools", 413, tools=[{"name": "a", "description": "a" * limits.DEFINITION_BYTES}]
    )
    monkeypatch.setattr(limits, "TOOLS_PER_TENANT", Tool.objects.count() + 1)
    acme.agent.post("/tools", tools=[{"name": "a"}])
    acme.agent.post("/tools", 413, tools=[{"name": "b"}])


@pytest.mark.parametrize("length", [0, limits.IDEMPOTENCY_KEY_CHARS + 1])
def test_an_idempotency_key_is_bounded(run, length):
    run.call("calculate", key="k" * length, expect=400)


def test_a_list_comes_in_pages(acme, run):
    ids = [run.call("calculate").id for _ in range(3)]
    first = acme.agent.get("/calls", limit=2)
    second = acme.agent.get("/calls", limit=2, cursor=first.next)
    assert ([call.id for call in first.calls + second.calls], second.next) == (ids, None)
    acme.agent.get("/calls", 400, limit=limits.MAX_PAGE_SIZE + 1)


def test_an_expired_call_makes_room_in_the_queue_without_a_worker(tainted):
    first, *_ = tainted.batch(*[("send_email", {})] * limits.QUEUED_CALLS_PER_RUN)
    overdue(first)
    assert [tainted.send().state for _ in range(2)] == ["queued", "denied"]
