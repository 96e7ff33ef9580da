"""Cursor installs from no registry, so these are the events in its documentation."""

import json


def test_a_waiting_command_is_denied_and_passes_once_after_approval(world, cursor):
    cursor.env["PRATIQUE_APP_KEY"] = world.new_key("app", user="ann")
    assert cursor.send("beforeSubmitPrompt", prompt="Push.", attachments=[]) == {"continue": True}
    push = {"command": "git push", "working_directory": str(cursor.folder)}
    assert cursor.call("Shell", push) == "deny"
    world.review(world.calls()[0])
    assert cursor.call("Shell", push) == "allow"
    assert cursor.result({"exitCode": 0, "stdout": "Pushed."}) == {}
    assert cursor.call("Shell", push) == "deny"
    assert [call["state"] for call in world.calls()] == ["succeeded", "queued"]


def test_an_mcp_call_is_decided_once_under_its_servers_name(world, cursor):
    world.labels('[tools.docs__find]\nsource = true\nsink_risk = "low"')
    assert cursor.call("MCP:find", {"a": 1, "b": 2}) == "allow"
    fields = {"tool_name": "find", "tool_input": json.dumps({"b": 2, "a": 1})}
    assert (
        cursor.send("beforeMCPExecution", **fields, mcp_server_name="docs")["permission"] == "allow"
    )
    cursor.result({"content": []})
    assert [(call["tool"], call["state"]) for call in world.calls()] == [
        ("docs__find", "succeeded")
    ]


def test_a_refused_call_fails_and_one_that_timed_out_is_unknown(world, cursor):
    for failure in ("permission_denied", "timeout"):
        assert cursor.call("Write", {"file_path": "a", "content": ""}) == "allow"
        cursor.send("postToolUseFailure", **cursor.last, error_message="No.", failure_type=failure)
    assert [call["state"] for call in world.calls()] == ["failed", "unknown"]
