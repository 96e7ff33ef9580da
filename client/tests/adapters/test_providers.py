"""What a provider does out of the gate's sight: hosted tools, and the history that it keeps."""

import agents
import pytest
from pydantic_ai import Agent, ModelResponse, NativeToolCallPart, NativeToolReturnPart, TextPart
from pydantic_ai.capabilities import NativeTool
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.native_tools import WebSearchTool

from pratique_client import Source
from pratique_client.adapters.pydantic_ai import Guard
from support import story
from support.frameworks import READ, OpenAI, Pydantic


def searching(pratique, script, **options):
    agent = OpenAI(pratique, script, **options)
    agent.agent.tools.append(agents.WebSearchTool())
    return agent


def had_search(agent):
    return ["web_search" in names for names in agent.offered]


@pytest.mark.parametrize("mode", ["sync", "stream"])
def test_the_agents_sdk_loses_hosted_search_once_tainted_and_private(pratique, run, mode):
    agent = searching(pratique, [READ, "Done."], mode=mode)
    agent.run(story.TASK)
    assert had_search(agent) == [True, False]


@pytest.mark.parametrize(("ungated", "kept"), [([], False), (["web_search"], True)])
def test_an_input_that_taints_counts_for_its_own_request(pratique, run, ungated, kept):
    agent = searching(pratique, ["Done."], ungated=ungated)
    agent.show_image("https://vendor.test/a.png")
    assert had_search(agent) == [kept]


def test_a_run_with_nothing_private_keeps_hosted_search(pratique, run):
    run.content("retrieval", Source(story.PAGE), private=False)
    agent = searching(pratique, ["Done."])
    agent.runner.run_sync(agent.agent, [{"role": "system", "content": "Find heat pumps."}])
    assert had_search(agent) == [True]


def test_pydantic_ai_loses_native_search_once_tainted_and_private(pratique, run):
    offered, raw = [], {"openai_native_tools": [{"type": "web_search"}]}

    def respond(messages, info):
        native = info.model_request_parameters.native_tools
        offered.append((len(native), len(info.model_settings["openai_native_tools"])))
        return ModelResponse([TextPart("Done.")])

    capabilities = [NativeTool(WebSearchTool()), Guard(pratique)]
    agent = Agent(FunctionModel(respond, settings=raw), capabilities=capabilities)
    agent.run_sync("Hello.")
    run.content("retrieval", Source(story.PAGE))
    agent.run_sync("Search.")
    assert offered == [(1, 1), (0, 0)]


def test_a_providers_search_of_the_agents_own_tools_taints_nothing(pratique, run):
    parts = [NativeToolCallPart("tool_search", {}), NativeToolReturnPart("tool_search", [])]
    Pydantic(pratique, [ModelResponse([*parts, TextPart("None.")])]).run("Hello.")
    assert not run.status().tainted


def answer(id):
    return ModelResponse([TextPart("Hello.")], provider_response_id=id)


@pytest.mark.parametrize(
    "setting",
    [
        "openai_previous_response_id",
        "openai_conversation_id",
        "xai_previous_response_id",
        "google_cached_content",
    ],
)
def test_history_that_the_provider_keeps_taints(pratique, run, setting):
    Pydantic(pratique, ["Done."]).run("Go on.", model_settings={setting: "from_elsewhere"})
    assert run.status().tainted


@pytest.mark.parametrize("setting", ["auto", "resp_own"])
def test_a_runs_own_responses_do_not_taint_until_one_is_swapped(pratique, run, setting):
    agent = Pydantic(pratique, [answer("resp_own"), answer("resp_next"), "Done."])
    chained = {"model_settings": {"openai_previous_response_id": setting}}
    agent.run("Hello.")
    agent.run("Go on.", agent.history(), **chained)
    assert not run.status().tainted
    agent.run("And?", agent.history().replace("resp_next", "resp_other"), **chained)
    assert run.status().tainted
