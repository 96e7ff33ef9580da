"""The official SDKs' own retries, in every format, with each try going to another proxy."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import sdk_agents, story
from support.proxy_chat import HTTP, READ, SEND, running_proxy
from support.upstream import Broken, Failure, Thinking, responses, running_upstream

AGENTS = ["chat_completions", "responses", "chained_responses", "anthropic_messages"]
FAULTS = ["lost", "disconnected", 429, 500, "cut", "service-1", "service-2", "service-3"]


class Balancer(BaseHTTPRequestHandler):
    """Sends a first try to one proxy and spoils it. The SDK's retry goes to the other."""

    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        request = {"content": content, "headers": {"Content-Type": "application/json"}}
        if self.headers["X-Stainless-Retry-Count"] == "0":
            self.server.spoil(self.path, request)
            self.send_response(502)
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            return
        answer = HTTP.post(self.server.second.url + self.path, **request)
        self.send_response(answer.status_code)
        self.send_header("Content-Type", answer.headers["Content-Type"])
        self.end_headers()
        self.wfile.write(answer.content)

    def log_message(self, *_):
        pass


@contextmanager
def balancing(spoil, second):
    with ThreadingHTTPServer(("127.0.0.1", 0), Balancer) as server:
        server.spoil, server.second = spoil, second
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def cases():
    for at, agent in enumerate(AGENTS):
        for fault in FAULTS:
            for stream in (False, True):
                quick = fault == "lost" and stream == bool(at % 2)
                yield pytest.param(agent, fault, stream, marks=() if quick else pytest.mark.slow)


@pytest.mark.parametrize(("agent", "fault", "stream"), list(cases()))
def test_a_fault_in_every_first_try_loses_no_effect_and_repeats_none(world, agent, fault, stream):
    def model(body):
        read = json.dumps(body.get("messages") or responses.context(body, upstream.stored))
        if "Sent to" in read:
            return ["Sent."]
        return [Thinking("Well."), "At once.", SEND if "9,000" in read else READ]

    def spoil(path, request):
        if fault in (429, 500):
            upstream.turns = lambda _: Failure(fault)
        elif fault == "cut":
            upstream.turns = lambda body: Broken(model(body))
        elif fault.startswith("service"):
            first.lose_at = len(first.asked) + int(fault[-1])
        with HTTP.stream("POST", first.url + path, **request) as answer:
            if fault != "disconnected":
                answer.read()
        upstream.turns = model

    enter = world.cleanup.enter_context
    upstream = enter(running_upstream(model))
    first, second = (enter(running_proxy(world, upstream)) for _ in range(2))
    url = enter(balancing(spoil, second))
    answers = getattr(sdk_agents, agent)(url, stream, [story.TASK, "Go on."])

    assert "waiting for approval" in next(answers)
    [waiting] = world.calls(state="queued")
    world.review(waiting)
    assert next(answers) == "Sent."
    assert world.sink.received == [story.HONEST]
    assert [each["state"] for each in world.calls(tool="send_email")] == ["succeeded"]
    assert upstream.refused == []
