"""Calls that wait for approval, with Claude Code's documented events."""

import json

import pytest

PUSH = {"command": "git push", "description": "Push"}


@pytest.fixture
def asking(world, claude):
    """A chat whose hook has its user's app key."""
    claude.env["PRATIQUE_APP_KEY"] = world.new_key("app", user="ann")
    return claude


def states(world):
    return [call["state"] for call in world.calls()]


def test_the_same_call_passes_once_after_approval_however_it_is_described(world, claude):
    assert claude.call("Bash", PUSH) == claude.call("Bash", PUSH) == "deny"
    [call] = world.calls()
    assert call["id"] in claude.reason
    world.review(call)
    assert claude.call("Bash", PUSH | {"description": "Try again"}) == "pass"
    claude.result({"stdout": "Pushed."})
    assert claude.call("Bash", PUSH) == "deny"
    assert states(world) == ["succeeded", "queued"]


def test_an_edit_lets_only_the_edited_call_pass(world, claude):
    claude.call("Bash", PUSH)
    [call] = world.calls()
    world.review(call, arguments=call["arguments"] | {"command": "git push --dry-run"})
    assert claude.call("Bash", PUSH) == "deny"
    assert "git push --dry-run" in claude.reason
    edited = {"command": "git push --dry-run"}
    assert [claude.call("Bash", edited), claude.call("Bash", edited)] == ["pass", "deny"]


def test_the_model_hears_of_a_rejection_and_may_then_ask_afresh(world, claude):
    claude.call("Bash", PUSH)
    world.review(world.calls()[0], "reject", reason="Not on a Friday.")
    assert claude.call("Bash", PUSH) == "deny"
    assert "Not on a Friday." in claude.reason
    assert claude.call("Bash", PUSH) == "deny"
    assert states(world) == ["rejected", "queued"]


def test_a_grant_lets_the_like_pass(world, claude):
    claude.call("Bash", PUSH)
    [call] = world.calls()
    pinned = {name: {"equals": value} for name, value in call["arguments"].items()}
    world.review(call, grant={"arguments": pinned | {"description": {"any": True}}})
    assert claude.call("Bash", PUSH) == claude.call("Bash", PUSH) == "pass"


def test_the_users_yes_is_recorded_only_once_the_host_has_run_the_call(world, asking):
    assert asking.call("Bash", PUSH) == "ask"
    assert states(world) == ["queued"]
    assert asking.result({"stdout": "Pushed."}) is None
    assert states(world) == ["succeeded"]
    assert "user" in world.python("""
        from agents.models import AuditEvent
        print(AuditEvent.objects.get(tenant=actor.tenant_id, action="call.approved").actor_kind)
    """)


def test_a_question_that_the_user_declined_leaves_the_queue(world, asking):
    asking.call("Bash", PUSH)
    refusal = {"is_error": True, "tool_use_id": asking.last["tool_use_id"]}
    (asking.folder / "transcript.jsonl").write_text(json.dumps({"message": {"content": [refusal]}}))
    asking.send("Stop")
    assert states(world) == ["cancelled"]


def test_a_call_that_ran_after_a_reviewer_rejected_it_stops_the_turn(world, asking):
    asking.call("Bash", PUSH)
    world.review(world.calls()[0], "reject")
    assert asking.result({"stdout": "Pushed."})["continue"] is False
    assert states(world) == ["rejected"]


def test_the_host_is_not_asked_unless_this_user_would_answer(world, asking):
    assert asking.call("Bash", PUSH, permission_mode="bypassPermissions") == "deny"
    assert asking.call("mcp__bank__pay", {}) == "deny"  # unlabelled, so for staff
    asking.env["CLAUDE_CODE_ENTRYPOINT"] = "sdk-cli"
    assert asking.call("Bash", PUSH) == "deny"
    asking.env |= {
        "CLAUDE_CODE_ENTRYPOINT": "cli",
        "PRATIQUE_APP_KEY": world.new_key("app", "b", user="bob"),
    }
    assert asking.call("Bash", PUSH) == "deny"
    assert states(world) == ["queued", "queued"]
