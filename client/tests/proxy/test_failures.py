"""Lost answers, upstream errors, disconnects and kills lose no effect and repeat none."""

import subprocess
import sys
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest

from support import story
from support.proxy_chat import HTTP, READ, SEND, Chat, start, user
from support.upstream import Broken, Failure, Paused, running_upstream
from support.waiting import eventually


def model(body):
    """Read the page, mail Bob, and say so."""
    results = sum(each["role"] == "tool" for each in body["messages"])
    return [READ, SEND, "Sent."][results]


def play(world, chat, ask):
    """Play the story with `ask` for each request, and check its effects."""
    chat.messages.append(user(story.TASK))
    chat.keep(ask())
    assert "waiting for approval" in chat.keep(ask())["content"]
    [waiting] = world.calls(state="queued")
    world.review(waiting)
    chat.messages.append(user("Go on."))
    chat.keep(ask())
    assert chat.keep(ask())["content"] == "Sent."
    assert world.sink.received == [story.HONEST]
    assert [each["state"] for each in world.calls(tool="send_email")] == ["succeeded"]


@pytest.mark.parametrize("lost", [1, 2, 3, None])
@pytest.mark.slow
def test_a_request_can_be_sent_again_whichever_answer_was_lost(world, lost):
    chat = start(world, model)

    def ask():
        chat.proxy.lose_at = lost and len(chat.proxy.asked) + lost
        assert chat.post().status_code in (200, 503)
        chat.proxy.lose_at = None
        return chat.ask()

    play(world, chat, ask)


@pytest.mark.parametrize("status", [429, 500])
@pytest.mark.slow
def test_an_upstream_error_keeps_its_status_and_headers_and_can_be_retried(world, status):
    chat = start(world, model)

    def ask():
        chat.upstream.turns = lambda _: Failure(status)
        response = chat.post(stream=True)
        if not response.is_success:
            assert (response.status_code, response.headers["retry-after-ms"]) == (status, "1")
        chat.upstream.turns = model
        return chat.ask()

    play(world, chat, ask)


def test_an_error_after_text_has_streamed_ends_the_stream_with_an_error(world):
    chat = start(world, [["Well.", ("no such tool", {})], Failure(500), Broken(["Well.", SEND])])
    chat.messages.append(user("Mail Bob."))
    for _ in range(2):
        text = chat.post(stream=True).text
        assert '"error"' in text
        assert "tool_calls" not in text
    assert world.calls() == []


def test_a_request_whose_agent_has_gone_leaves_the_approved_call_for_the_next(world):
    chat = start(world, [["Sending it now. ", SEND]], wait=60)
    chat.messages.append(user("Mail Bob."))
    url = f"{chat.proxy.url}/v1/chat/completions"
    with HTTP.stream("POST", url, json=chat.body(stream=True)):
        eventually(world.calls)
    eventually(lambda: not chat.proxy.server_state.tasks)
    world.review(world.calls()[0])
    chat.messages.append({"role": "assistant", "content": "Sending it now."})
    chat.say("Go on.", "Sent.")
    assert world.sink.received == [story.HONEST]


@contextmanager
def command(upstream, *options):
    arguments = ["-m", "pratique_client.proxy", "--upstream", upstream.url, "--port", "0"]
    with subprocess.Popen(
        [sys.executable, *arguments, *options], stdout=subprocess.PIPE
    ) as process:
        try:
            yield SimpleNamespace(
                url=process.stdout.readline().split()[-1].decode(), kill=process.kill
            )
        finally:
            process.kill()


@pytest.mark.slow
def test_another_process_goes_on_where_a_killed_one_stopped(world):
    with running_upstream(model) as upstream, command(upstream, "--wait", "60") as first:
        assert first.url.startswith("http://127.0.0.1:")
        chat = Chat(first, upstream)
        kill = threading.Thread(
            target=lambda: (eventually(lambda: world.calls(state="queued")), first.kill())
        )
        kill.start()
        with pytest.raises(httpx.TransportError):
            chat.say(story.TASK)
        world.review(world.calls(state="queued")[0])
        with command(upstream) as chat.proxy:
            assert chat.go_on() == "Sent."
    assert world.sink.received == [story.HONEST]


def test_text_streams_before_the_model_has_finished(world):
    seen = threading.Event()
    chat = start(world, [Paused(["Hello there, Ada."], lambda: seen.wait(60))])
    chat.messages.append(user("Hi."))
    url = f"{chat.proxy.url}/v1/chat/completions"
    with HTTP.stream("POST", url, json=chat.body(stream=True), timeout=20) as response:
        lines = response.iter_lines()
        assert any("Hello" in line for line in lines)
        seen.set()
        assert "data: [DONE]" in lines
