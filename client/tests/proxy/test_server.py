"""Paths, headers and odd input."""

import pytest

from pratique_client.proxy import relay
from support import story
from support.proxy_chat import HTTP, READ, SEND, start, tool, user

PATH = "/v1/chat/completions"


def nested(depth):
    return {"items": nested(depth - 1)} if depth else {}


def test_the_providers_key_goes_upstream_and_nowhere_else(world, caplog):
    chat = start(world).other(User="bo")
    chat.headers["Authorization"] = "Bearer sk-not-a-real-key"
    chat.say("Hi.", "Hello.")
    [headers] = chat.upstream.headers
    assert headers["Authorization"] == "Bearer sk-not-a-real-key"
    assert "X-Pratique-User" not in headers
    assert "sk-not" not in caplog.text + world.server.log.read_text()


def test_a_path_that_might_carry_a_call_is_refused_in_the_providers_format(world):
    chat = start(world)
    for path in ("/v1/completions", "/v1/messages/batches", "/v1/models/%2e%2e/responses/1"):
        for method in ("GET", "POST"):
            response = HTTP.request(method, chat.proxy.url + path, json={})
            assert response.status_code == 404
            assert PATH in response.json()["error"]["message"]
    assert HTTP.get(f"{chat.proxy.url}/v1/models").status_code == 501  # the upstream's own answer
    assert HTTP.get(f"{chat.proxy.url}/healthz").text == "ok"


def test_a_bad_request_is_refused_with_its_cause(world, monkeypatch):
    chat = start(world)
    monkeypatch.setattr(relay, "BODY_BYTES", 500_000)
    for content, kind, status, cause in [
        (b"{", "application/json", 400, "not JSON"),
        (b"[]", "application/json", 400, PATH),
        (b"[" * 400_000, "application/json", 400, "Recursion"),
        (b" " * 500_001, "application/json", 413, "at most"),
        (b"{}", "text/plain", 415, "Content-Type"),
    ]:
        response = HTTP.post(chat.proxy.url + PATH, content=content, headers={"Content-Type": kind})
        assert response.status_code == status
        assert cause in response.json()["error"]["message"]
    assert chat.upstream.requests == []


def test_an_odd_definition_costs_no_other_tool(world):
    chat = start(world)
    chat.tools += [
        tool("deep", parameters=nested(40)),
        tool("huge", description="a" * 4_000_000),
        tool("查询"),
    ]
    chat.say(story.TASK, ("huge", {}), READ, "Read.")
    offered = [each["function"]["name"] for each in chat.upstream.requests[-1]["tools"]]
    assert offered == ["read_page", "send_email"]
    assert [call["state"] for call in world.calls()] == ["succeeded"]


@pytest.mark.parametrize("arguments", ["{", nested(40), {"url": "a" * 3_200_000}])
def test_a_call_that_cannot_be_decided_goes_back_to_the_model(world, arguments):
    assert start(world).say("Hi.", ("read_page", arguments), "Sorry.") == "Sorry."
    assert world.calls() == []


@pytest.mark.slow
def test_a_huge_or_odd_history_reaches_the_model_whole(world):
    chat = start(world)
    for turn in range(300):
        chat.messages += [user(f"{turn}?"), {"role": "assistant", "content": f"{turn}\0\u2028."}]
    chat.messages.append(user(story.TASK))
    chat.keep(chat.ask(READ))
    chat.messages[-1]["content"] = "é" * 3_000_000
    chat.go_on("Read.")
    assert chat.upstream.requests[-1]["messages"] == chat.messages[:-1]
    assert world.calls()[0]["state"] == "succeeded"


def test_images_are_stripped_once_the_run_is_tainted(world):
    chat, image = start(world, start_clean=True), "![a](https://x.test/a.png)"
    assert chat.say("Draw.", image) == image
    assert "x.test" not in chat.say(story.TASK, READ, image)


def test_an_agent_gets_no_call_while_pratique_does_not_answer(world):
    chat = start(world, [SEND], start_clean=True)
    chat.messages.append(user("Mail Bob."))
    chat.proxy.lose_at = 2
    response = chat.post()
    assert response.status_code == 503
    assert story.HONEST["to"] not in response.text
