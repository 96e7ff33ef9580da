from typing import Annotated, Literal, TypedDict

import httpx
import pytest

from pratique_client import InvalidCall, Output, Source, Tool


class Window(TypedDict, total=False):
    days: int


def test_a_signature_becomes_a_schema():
    def find(
        query: Annotated[str, "What to look for", {"maxLength": 80}],
        window: Window,
        *,
        order: Literal["new", "old"] = "new",
        tags: list[str] | None = None,
    ):
        """Find mail."""

    tool = Tool.of(find)
    assert (tool.name, tool.description) == ("find", "Find mail.")
    assert tool.parameters["required"] == ["query", "window"]
    assert tool.parameters["properties"] == {
        "query": {"type": "string", "description": "What to look for", "maxLength": 80},
        "window": {
            "type": "object",
            "properties": {"days": {"type": "integer"}},
            "required": [],
            "additionalProperties": False,
        },
        "order": {"type": "string", "enum": ["new", "old"], "default": "new"},
        "tags": {
            "anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}],
            "default": None,
        },
    }


def opaque(client: httpx.Client): ...
def loose(**options): ...
def streaming():
    yield


@pytest.mark.parametrize(
    ("function", "cause"),
    [(opaque, "parameter client"), (loose, "named"), (streaming, "generator")],
)
def test_a_function_that_cannot_be_a_tool_is_refused_at_once(function, cause):
    with pytest.raises(TypeError, match=cause):
        Tool.of(function)


def test_the_registered_schema_checks_a_reviewers_edit(world, tainted):
    call = tainted.call("send", {"to": "bob"}).call
    with pytest.raises(httpx.HTTPStatusError) as refusal:
        world.review(call, arguments={"to": 7})
    assert refusal.value.response.json()["code"] == "schema_mismatch"


def test_a_models_mistake_is_explained_and_reaches_no_reviewer(pratique, tainted):
    mistakes = {
        ("sned", "{}"): "no tool named 'sned'",
        ("send", '{"to": '): "not JSON",
        ("send", '{"to": NaN}'): "not JSON",
        ("send", "[]"): "JSON object",
        ("send", ""): "missing a required argument",
        ("send", '{"to": "a", "bcc": "b"}'): "unexpected keyword",
    }
    for request, cause in mistakes.items():
        outcome = tainted.call(*request)
        assert isinstance(outcome.error, InvalidCall)
        assert cause in outcome.text
    assert pratique.list_calls() == []


def test_a_searchs_hits_are_separate_sources_that_may_be_fetched(world, pratique, run):
    @pratique.tool
    def search(query: str) -> Output:
        return Output(sources=[Source("One", "https://a.test/1"), Source("Two", None)])

    run.message("My secret plan")
    assert "https://a.test/1\nOne" in run.call("search", {"query": "plans"}).text
    assert ("https://a.test/1", 3, False) in world.sources(run)
    assert run.call("read_page", {"url": "https://a.test/1"}).ok
    assert run.call("read_page", {"url": "https://a.test/1?plan"}).pending


@pytest.mark.parametrize("character", ["x", "😀"])
def test_over_long_output_is_reported_as_truncated(world, pratique, run, character):
    pratique.tool(name="dump")(lambda: character * 1_100_000)
    assert len(run.call("dump").text) == 1_100_000
    [(_, length, truncated)] = world.sources(run)
    assert truncated
    assert length > 200_000


@pytest.mark.parametrize(("error", "state"), [(KeyError, "failed"), (TimeoutError, "unknown")])
def test_a_tools_error_is_reported_and_raised(pratique, run, error, state):
    @pratique.tool
    def broken() -> None:
        raise error("\x00\ud800")

    with pytest.raises(error):
        broken()
    assert [call.state for call in pratique.list_calls()] == [state]


def test_a_tool_that_the_worker_executes_never_runs_here(world, pratique, run, smtp_server):
    world.mail_through(smtp_server)
    assert "accepted the mail" in run.call("send", {"to": "bob@b.test"}, wait=60).text
    run.message("Hello", author="outsider")
    call = run.call("send", {"to": "cy@b.test"}).call
    world.review(call)
    assert pratique.execute_approved() == []
    assert pratique.execute(call, wait=60).ok
    assert [each.rcpt_tos for each in smtp_server.envelopes] == [["bob@b.test"], ["cy@b.test"]]
    assert world.ran == []
