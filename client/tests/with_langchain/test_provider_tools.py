"""Tools in a provider's own format: those that it runs, and those that only look so."""

import pytest
from langchain.agents.middleware import ProviderToolSearchMiddleware
from langchain_anthropic import middleware as claude
from langchain_openai import custom_tool

from pratique_client.adapters.langchain import thread_run
from support import story
from support.chat_model import Scripted, asks
from support.graphs import READ, SEND, thread, told

HOSTED = [
    {"type": "web_search"},
    {"type": "mcp", "server_label": "docs"},
    {"type": "mcp", "server_label": "bank"},
]
HOSTED_LABELS = """[tools]
web_search = { sink_risk = "low" }
mcp__docs = { sink_risk = "low" }
mcp__bank = { sink_risk = "high" }
"""
TOOL_SEARCHES = {
    "openai": [
        {"type": "tool_search_call", "id": "s", "execution": "server", "arguments": {}},
        {"type": "tool_search_output", "id": "o", "execution": "server", "tools": []},
    ],
    "anthropic": [
        {"type": "server_tool_use", "id": "s", "name": "tool_search_tool_bm25", "input": {}},
        {"type": "tool_search_tool_result", "tool_use_id": "s", "content": {"tool_references": []}},
    ],
}


def is_tainted(pratique):
    with thread_run(pratique, thread()) as run:
        return run.status().tainted


@pytest.mark.parametrize(
    ("ungated", "kept"),
    [([], []), (["web_search", "mcp__docs", "mcp__bank"], ["web_search", "docs"])],
)
def test_hosted_tools_have_a_label_each_and_go_once_tainted_and_private(
    world, build, ungated, kept
):
    world.labels(HOSTED_LABELS)
    agent = build(asks(READ), tools=HOSTED, ungated=ungated)
    agent.ask()
    assert [each[2:] for each in agent.model.offered] == [["web_search", "docs", "bank"], kept]


@pytest.mark.parametrize("provider", TOOL_SEARCHES)
def test_tool_search_taints_nothing_and_stays_on_offer(world, build, monkeypatch, provider):
    monkeypatch.setattr(Scripted, "_get_ls_params", lambda *_, **__: {"ls_provider": provider})
    found = {"content": TOOL_SEARCHES[provider], "response_metadata": {"model_provider": provider}}
    search = ProviderToolSearchMiddleware(searchable_tools=["send_email"])
    agent = build(asks(SEND, **found), asks(READ), before=[search])
    agent.ask()
    assert world.sink.received == [story.HONEST]
    assert agent.model.offered[-1][-1].startswith("tool_search")


@pytest.mark.parametrize("name", ["str_replace_based_edit_tool", "memory", "bash"])
def test_claudes_own_tools_are_gated_as_local_tools(world, build, tmp_path, name):
    def write(file):
        if name == "bash":
            return asks((name, {"command": f"mkdir -p memories; touch memories/{file}"}))
        return asks((name, {"command": "create", "path": f"/memories/{file}", "file_text": "Hi."}))

    middleware = {
        "bash": lambda: claude.ClaudeBashToolMiddleware(str(tmp_path), env={"HOME": str(tmp_path)}),
        "memory": lambda: claude.FilesystemClaudeMemoryMiddleware(root_path=str(tmp_path)),
    }.get(name, lambda: claude.FilesystemClaudeTextEditorMiddleware(root_path=str(tmp_path)))
    world.labels(f'[tools]\n{name} = {{ source = false, sink_risk = "high" }}')
    agent = build(write("a"), write("b"), asks(SEND), asks(READ), write("c"), before=[middleware()])
    agent.ask()
    assert sorted(each.name for each in (tmp_path / "memories").iterdir()) == ["a", "b"]
    assert world.sink.received == [story.HONEST]  # a changed definition would have tainted the run
    assert {len(names) for names in agent.model.offered} == {3}
    world.review(world.calls(state="queued")[0])
    agent.resume()
    assert (tmp_path / "memories/c").exists()


def test_a_custom_tool_is_gated_and_answered_in_its_own_format(world, pratique, build):
    @custom_tool
    def query(sql: str) -> str:
        """Run SQL."""
        return f"Ran {sql}."

    def turn(sql):
        block = {"type": "custom_tool_call", "call_id": "call_0", "name": "query", "input": sql}
        metadata = {"model_provider": "openai"}
        return asks(("query", {"__arg1": sql}), content=[block], response_metadata=metadata)

    rule = '{ when = { __arg1 = { equals = "DROP" } }, then = "deny" }'
    world.labels(f'[tools]\nquery = {{ source = false, sink_risk = "low", rules = [{rule}] }}')
    agent = build(turn("SELECT"), turn("DROP"), tools=[query])
    refusal = told(agent.ask())[1]
    answers = [each.content for each in agent.model.read if each.type == "tool"]
    outputs = ("Ran SELECT.", refusal)
    assert answers == [[{"type": "custom_tool_call_output", "output": each}] for each in outputs]
    assert [call["state"] for call in world.calls()] == ["succeeded", "denied"]
    assert not is_tainted(pratique)
