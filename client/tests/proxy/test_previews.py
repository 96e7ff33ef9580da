"""A waiting call's preview, which the agent runs as an ordinary call."""

import pytest

from support import sdk_agents, story
from support.proxy_chat import SEND, running_proxy, start, tool, user
from support.upstream import running_upstream

LABELS = """
[tools]
read_draft = { source = false, sink_risk = "low" }
send_email = { source = false, preview = "read_draft" }
"""


@pytest.fixture
def draft(world, monkeypatch):
    """The texts that `read_draft` will return, in turn."""
    texts = ["Dear Bob."] * 2
    world.labels(LABELS)
    monkeypatch.setattr(story, "read_draft", lambda: texts.pop(0), raising=False)
    monkeypatch.setitem(sdk_agents.TOOLS, "read_draft", story.read_draft)
    return texts


def approved_chat(world):
    chat = start(world)
    chat.tools.append(tool("read_draft"))
    assert "waiting for approval" in chat.say("Mail Bob.", SEND)
    [call] = world.calls(state="queued")
    shown = f"from agents.models import Call\nprint(Call.objects.get(id={call['id']!r}).content)"
    assert "Dear Bob." in world.python(shown)
    world.review(call)
    return chat


@pytest.mark.parametrize(
    "agent",
    [
        "chained_responses",
        pytest.param("responses", marks=pytest.mark.slow),
        pytest.param("anthropic_messages", marks=pytest.mark.slow),
    ],
)
def test_the_agent_runs_a_preview_for_the_approver_and_again_for_the_claim(world, draft, agent):
    with running_upstream(lambda _: SEND) as upstream, running_proxy(world, upstream) as proxy:
        answers = getattr(sdk_agents, agent)(proxy.url, True, ["Mail Bob.", "Go on."])
        assert "waiting for approval" in next(answers)
        world.review(world.calls(state="queued")[0])
        upstream.turns = lambda _: "Sent."
        assert next(answers) == "Sent."
    assert (draft, world.sink.received) == ([], [story.HONEST])


def test_each_step_of_a_preview_can_be_asked_for_again(world, draft):
    chat = approved_chat(world)
    chat.messages.pop()  # so the request brings the output from before the approval
    for name in ("read_draft", "send_email"):
        answer = chat.ask()
        assert answer["tool_calls"][0]["function"]["name"] == name
        assert chat.keep(chat.ask())["tool_calls"] == answer["tool_calls"]
    assert (draft, world.sink.received) == ([], [story.HONEST])


def test_a_call_whose_preview_has_changed_is_denied_and_the_model_is_told(world, draft):
    chat = approved_chat(world)
    draft[0] = "Dear Eve."
    assert chat.say("Go on.", "It has changed.") == "It has changed."
    assert "has changed since" in chat.model_read
    assert world.sink.received == []


def test_a_call_is_denied_if_the_agent_no_longer_has_its_preview(world, draft):
    chat = approved_chat(world)
    chat.tools.pop()
    chat.messages.append(user("Go on."))
    assert chat.ask("I cannot.")["content"] == "I cannot."
    assert world.calls()[0]["rule"] == "preview_failed"
