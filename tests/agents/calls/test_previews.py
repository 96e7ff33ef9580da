"""A waiting call's preview: shown to its approver, and read again for its claim."""

import pytest

from agents import limits
from agents.text import digest

READ = {"name": "read", "parameters": {"properties": {"path": {}, "head": {}}}}


@pytest.fixture(autouse=True)
def tools(acme):
    acme.agent.post("/tools", tools=[READ, {"name": "write"}])
    acme.label("read", sink_risk="low")
    acme.label("write", source=False, preview="read", open_arguments=["text"], approver="either")


def write(run, path="/a", text="new"):
    return run.call("write", {"path": path, "text": text})


def show(acme, call, text="old", outcome="shown"):
    more = {"text": text} if outcome == "shown" else {}
    return acme.agent.act("preview", call, version=call.version, outcome=outcome, **more)


def approved(acme, run, **arguments):
    return acme.reviewer.approve(show(acme, write(run, **arguments)))


def claim(acme, call, now="old", expect=None):
    acme.agent.claim(call, expect=expect, content_digests={"preview": digest(now)})
    return acme.agent.poll(call)


def test_a_waiting_call_asks_for_its_preview_with_the_arguments_that_it_takes(acme, tainted):
    call = write(tainted)
    assert call.preview == {"tool": "read", "arguments": {"path": "/a"}, "shown": False}
    shown = show(acme, call)
    assert (shown.state, shown.preview) == ("queued", None)
    assert acme.app.get("/approvals", user="user-1").calls[0].content == {"preview": "old"}
    assert acme.reviewer.approve(call, expect=409).code == "stale"  # that version showed nothing
    acme.reviewer.approve(shown)
    assert acme.agent.poll(call).preview.shown
    assert claim(acme, call).state == "dispatched"


def test_a_call_that_is_allowed_at_once_asks_for_none(run):
    call = write(run)
    assert (call.state, call.preview) == ("dispatched", None)


def test_a_change_since_the_preview_denies_the_call_and_says_what_to_do(acme, tainted):
    call = approved(acme, tainted)
    show(acme, call, "edited by hand")  # which cannot replace what the approver saw
    call = claim(acme, call, "edited by hand", expect=409)
    assert (call.state, call.rule) == ("denied", "content_changed")
    assert "Read it again" in call.reason


@pytest.mark.parametrize("previewed", [True, False])
def test_a_harness_that_does_not_read_again_cannot_claim(acme, tainted, previewed):
    call = approved(acme, tainted) if previewed else acme.reviewer.approve(write(tainted))
    acme.agent.claim(call, expect=409, content_digests=acme.agent.poll(call).content_digests)
    assert acme.agent.poll(call).rule == "preview_missing"


def test_an_approval_that_came_before_the_preview_is_asked_for_again(acme, tainted):
    call = show(acme, acme.reviewer.approve(write(tainted)))
    assert (call.state, call.rule) == ("queued", "preview_unseen")
    assert claim(acme, acme.reviewer.approve(call)).state == "dispatched"


def test_of_two_approved_calls_on_one_target_only_the_newer_runs(acme, tainted):
    older, newer = approved(acme, tainted), approved(acme, tainted, text="newer")
    other = approved(acme, tainted, path="/b")
    assert claim(acme, older, expect=409).rule == "superseded"
    assert [claim(acme, each).state for each in (newer, other)] == ["dispatched"] * 2


def test_a_call_does_not_race_an_older_one_that_is_running(acme, tainted):
    acme.label("edit", source=False, preview="read")
    claim(acme, approved(acme, tainted))
    newer = acme.reviewer.approve(show(acme, tainted.call("edit", {"path": "/a"})))
    assert claim(acme, newer, expect=409).rule == "superseded"


def test_an_empty_file_is_not_an_absent_one(acme, tainted):
    call = acme.reviewer.approve(show(acme, write(tainted), outcome="absent"))
    assert claim(acme, call, "", expect=409).rule == "content_changed"


def test_an_edit_keeps_the_preview_only_if_it_keeps_the_target(acme, tainted):
    def edited(**arguments):
        call = show(acme, write(tainted, path="/c"))
        return acme.agent.poll(acme.reviewer.approve(call, arguments=arguments))

    assert claim(acme, edited(path="/c", text="better")).state == "dispatched"
    moved = edited(path="/b", text="new")
    assert moved.preview == {"tool": "read", "arguments": {"path": "/b"}, "shown": False}
    assert show(acme, moved, "something else").state == "queued"
    fresh = show(acme, edited(path="/new", text="new"), outcome="absent")
    assert acme.agent.claim(fresh, content_digests={"preview": "absent"}).state == "dispatched"


def test_a_preview_that_fails_or_is_too_long_denies_the_call(acme, tainted):
    assert show(acme, write(tainted), outcome="failed").rule == "preview_failed"
    huge = show(acme, write(tainted), "x" * (limits.PREVIEW_CHARS + 1))
    assert (huge.state, huge.rule) == ("denied", "preview_too_large")


@pytest.mark.parametrize(
    "label",
    [
        {"sink_risk": "high"},
        {"sink_risk": "high", "low_risk_when": {"path": {"inside": "/elsewhere"}}},
        {"writes": ["files"]},
        {"url_arguments": ["path"]},
        {"audience": ["hr@acme.test"]},
    ],
)
def test_a_preview_that_the_gate_would_not_allow_is_never_asked_for(acme, tainted, label):
    waiting = approved(acme, tainted)
    acme.label("read", **label)
    call = write(tainted)
    assert (call.state, call.rule, call.preview) == ("denied", "preview_unusable", None)
    assert acme.agent.poll(waiting).preview is None


def test_a_preview_by_a_tool_that_no_harness_has_registered_denies_the_call(acme, tainted):
    acme.label("write", preview="read_inbox")
    assert write(tainted).rule == "preview_unusable"


def test_such_a_preview_may_take_the_arguments_that_the_label_tests(acme, tainted):
    acme.label("write", preview="read_inbox", low_risk_when={"path": {"inside": "/scratch"}})
    assert write(tainted).preview.arguments == {"path": "/a"}


def test_a_label_that_gains_a_preview_covers_the_calls_that_wait(acme, tainted):
    call = acme.reviewer.approve(tainted.send())
    acme.label("send_email", preview="read")
    acme.agent.claim(call, expect=409)
    assert acme.agent.poll(call).rule == "preview_missing"


def test_a_call_that_is_requested_again_is_previewed_again(acme, tainted):
    call = acme.agent.act("cancel", show(acme, write(tainted)))
    assert not acme.agent.act("rerequest", call).preview.shown


def test_a_previewed_call_takes_a_grant(acme, tainted):
    grant = {"arguments": {"path": {"equals": "/a"}, "text": {"any": True}}}
    acme.reviewer.approve(show(acme, write(tainted)), grant=grant)
    assert write(tainted, text="more").rule == "granted"
