"""What a turn costs, and that one oversized part of it costs no other part.

A turn is one request to the model, from the report of its input to the results of its calls.
Starting, finding and ending the run are not part of it, nor is registering a new tool.
"""

import httpx
import pytest
from langchain_core.messages import AIMessage

from pratique_client import Pratique, Request, Unavailable, calls
from support import story
from support.chat_model import asks
from support.frameworks import OpenAI, Pydantic
from support.graphs import Agent

SEND = ("send_email", story.HONEST)


def library(pratique, turn, tools):
    for tool in tools:
        pratique.tool(tool)
    with pratique.run(story.USER) as run:
        run.message("Hello.")
        run.call_all([Request(*call) for call in turn])


def langchain(pratique, turn, tools):
    turns = [asks(*turn)] if turn else []
    Agent(pratique, *turns, AIMessage("Done."), tools=tools[2:]).ask("Hello.")


def driving(framework):
    def drive(pratique, turn, tools):
        with pratique.run(story.USER):
            framework(pratique, [turn, "Done."] if turn else ["Done."], tools).run("Hello.")

    return drive


@pytest.fixture(
    params=[library, langchain, driving(OpenAI), driving(Pydantic)],
    ids=["library", "langchain", "openai", "pydantic"],
)
def drive(request):
    return request.param


def test_a_turn_makes_two_requests_and_with_a_call_three(world, drive, monkeypatch):
    monkeypatch.setattr("pratique_client.adapters.turns.OFFER_SECONDS", 600)
    sent = []
    pratique = world.client(event_hooks={"request": [lambda each: sent.append(each.url.path)]})

    def count(turn):
        sent.clear()
        drive(pratique, turn, [story.read_page, story.send_email])
        return [path for path in sent if not path.endswith(("/runs", "/end", "/v1/tools"))]

    count([])
    assert len(count([])) <= 2, sent
    # With an adapter, a turn with no call follows, in which the model answers.
    assert len(count([SEND])) <= (3 if drive is library else 3 + 2), sent
    assert world.sink.received == [story.HONEST]


def test_an_oversized_item_fails_alone(world, drive, monkeypatch):
    monkeypatch.setattr(calls, "CALLS_PER_BATCH", 4)
    written = []

    def write(text: str) -> str:
        written.append(len(text))
        return "Written."

    def wordy() -> str: ...

    def endless() -> str: ...

    write.__doc__, wordy.__doc__, endless.__doc__ = "Write.", "a " * 35_000, "a " * 200_000
    world.labels('[tools]\nwrite = { source = false, sink_risk = "low" }')
    texts = ["a", "a" * 1_100_000, "a" * calls.ARGUMENT_BYTES, "\0", "ab", "abc"]
    tools = [story.read_page, story.send_email, write, wordy, endless]
    drive(world.client(), [("write", {"text": text}) for text in texts], tools)
    assert sorted(written) == [1, 2, 3, 1_100_000]


def test_a_turn_of_51_calls_is_decided_together(world):
    reads = [("read_page", {"url": story.PAGE_URL})] * 50
    library(world.client(), [*reads, SEND], [story.read_page, story.send_email])
    assert world.sink.received == [story.HONEST]


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(
    ("after", "waits"),
    [("7", [7, 7, 7]), ("25", [25, 25]), ("3600", []), ("Fri, 01 Jan 2100 00:00:00 GMT", [])],
)
def test_no_retry_comes_before_retry_after(monkeypatch, status, after, waits):
    slept, sent = [], []
    monkeypatch.setattr("pratique_client._transport.driver.time.sleep", slept.append)

    def busy(request):
        sent.append(request)
        return httpx.Response(status, headers={"Retry-After": after})

    pratique = Pratique("http://127.0.0.1", "key", transport=httpx.MockTransport(busy))
    with pytest.raises(Unavailable, match="retry after"):
        pratique.render("Hello.")
    assert (slept, len(sent)) == (waits, len(waits) + 1)


def test_a_request_outlasts_an_erasures_hold_for_up_to_a_minute(monkeypatch):
    slept = []
    monkeypatch.setattr("pratique_client._transport.driver.time.sleep", slept.append)

    def held(request):
        problem = {"code": "erasure_in_progress"}
        return httpx.Response(429, headers={"Retry-After": "2"}, json=problem)

    pratique = Pratique("http://127.0.0.1", "key", transport=httpx.MockTransport(held))
    with pytest.raises(Unavailable, match="retry after"):
        pratique.render("Hello.")
    assert slept == [2] * 30
