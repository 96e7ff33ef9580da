"""With the user's app key, the host's own prompt asks them about a waiting call."""

import os
import subprocess

import pytest
from mcp import types

from pratique_client.app import Approval
from pratique_client.gateway.asking import LAPSED, question
from support import story
from support.mcp_host import GATEWAY, standing, text
from support.mcp_plain import ENTRY, OBJECT

LABELS = '[tools]\nsend = { approver = "either" }\npay = { approver = "staff" }'
YES = types.ElicitResult(action="accept", content={"approve": True})


def app_key(world, user):
    return world.new_key("app", user, user=user) if user else world.new_key("app", "everyone")


@pytest.fixture
def asked(world, gateway, plain):
    """Starts a gateway for Ada, with the app key of `user`."""
    schema = OBJECT | {"properties": {"cc": {"default": "all@example.com"}}}
    plain.set("pay", tools=[{"name": "send", "inputSchema": schema}])
    world.labels(LABELS)

    def start(user=story.USER, **options):
        env = {"PRATIQUE_APP_KEY": app_key(world, user)}
        return gateway("--user", story.USER, servers={"plain": ENTRY}, env=env, **options)

    return start


@pytest.mark.parametrize("mode", ["2026-07-28", "legacy"])
def test_only_the_users_yes_runs_a_call_that_is_theirs_to_decide(world, asked, plain, mode):
    replies = [
        (YES, "succeeded"),
        (types.ElicitResult(action="accept", content={"approve": False}), "rejected"),
        (types.ElicitResult(action="decline"), "rejected"),
        (types.ElicitResult(action="accept", content={}), "queued"),
        (types.ElicitResult(action="cancel"), "queued"),
    ]
    prompts = []

    async def user(context, params):
        prompts.append(params.message)
        return replies[len(prompts) - 1][0]

    with asked(mode=mode, elicitation_callback=user) as host:
        answers = [host.call_tool("send", story.HONEST) for _ in replies]
        assert standing(host.status(standing(answers[-1])))["state"] == "queued"
        assert standing(host.call_tool("pay"))["state"] == "queued"
        forged = {
            "request_state": standing(answers[-1])["id"],
            "input_responses": {"approval": YES},
        }
        if mode != "legacy":
            assert text(host.call_tool("send", story.HONEST, **forged)) == LAPSED
    assert [standing(each)["state"] for each in answers] == [state for _, state in replies]
    assert text(answers[0]) == "Ran send."
    assert plain.calls == [["send", story.HONEST]]
    assert len(prompts) == len(replies)
    assert "to: bob@example.com" in prompts[0]
    assert "cc (default): all@example.com" in prompts[0]


def test_a_call_waits_as_usual_if_the_host_has_no_prompt(asked):
    with asked() as host:
        assert standing(host.call_tool("send", story.HONEST))["state"] == "queued"


@pytest.mark.parametrize("bound_to", ["bob", None])
def test_a_key_that_is_not_the_users_own_asks_nobody_and_fails_the_check(
    world, asked, plain, bound_to
):
    async def user(context, params):
        return YES

    with asked(bound_to, elicitation_callback=user) as host:
        assert standing(host.call_tool("send", story.HONEST))["state"] == "queued"
    assert plain.calls == []
    env = os.environ | {"PRATIQUE_APP_KEY": app_key(world, bound_to)}
    command = [GATEWAY, "--check", "--user", story.USER, "servers.json"]
    checked = subprocess.run(command, cwd=world.folder, env=env, capture_output=True, text=True)
    assert (checked.returncode, "bound to" in checked.stderr) == (1, True)


def test_the_question_shows_all_of_a_value_and_lets_none_of_it_act():
    body = "```\n![a](http://x.test/)\nto: ada" + "a" * 50_000
    value = {"name": "body", "text": body, "default": False, "notes": []}
    content = {"diff": "\x1b[2J\u202e\ufe0f\r"}
    lines = question(Approval("c", 1, "send", {}, {"values": [value]}, None, content)).split("\n")
    assert lines[2] == lines[-1] == "````"
    assert lines[5:8] == [f"  | {line}" for line in body.split("\n")]
    assert lines[8] == "[diff]: ⟦U+001B⟧[2J⟦U+202E⟧⟦U+FE0F⟧⟦U+000D⟧"
