"""What only Pydantic AI has: conversation ids, native tools, delegation, typed arguments."""

from dataclasses import dataclass, replace
from datetime import date

import pytest
from pydantic_ai import (
    ApprovalRequired,
    DataCapabilityPart,
    ModelRequest,
    ModelResponse,
    NativeToolReturnPart,
    RunContext,
    SystemPromptPart,
    ToolApproved,
    ToolCallPart,
    ToolDefinition,
    ToolReturn,
    UserPromptPart,
    WebFetchTool,
)
from pydantic_ai.capabilities import AbstractCapability, NativeTool
from pydantic_ai.messages import OperatorSource, ToolResultSource
from pydantic_ai.toolsets import CombinedToolset, ExternalToolset, FunctionToolset

from support import story
from support.frameworks import ATTACK, HONEST, READ, Pydantic
from support.manual import run_example


def test_a_conversation_finds_its_run_by_its_user_and_id(world, pratique, elsewhere):
    first = Pydantic(pratique, [READ, "Read."])
    first.run(story.TASK, user_id="ada")
    Pydantic(pratique, [HONEST, "Sent."]).run("Mail Bob.", user_id="ada")
    Pydantic(elsewhere, [ATTACK]).run("Go on.", first.history(), user_id="ada")
    read, sent, queued = world.calls()
    assert read["run"] == queued["run"] != sent["run"]
    assert world.sink.received == [story.HONEST]


def test_a_delegates_send_is_gated_and_its_prompt_is_not_the_users(world, pratique, run, sources):
    mailer = Pydantic(pratique, [ATTACK])

    async def read_page(url: str) -> str:
        await mailer.agent.run(story.PAGE)
        return "Asked."

    Pydantic(pratique, [READ, "Done."], [read_page]).run(story.TASK)
    assert (len(world.calls(state="queued", run=run.id)), world.sink.received) == (1, [])
    assert [text for kind, text, _ in sources(run) if kind == "user_message"] == [story.TASK]


def test_a_tools_extra_content_is_not_the_users_words(pratique, run, sources):
    def read_page(url: str) -> ToolReturn:
        return ToolReturn("Fetched.", content=story.PAGE)

    Pydantic(pratique, [READ, "Done."], [read_page]).run(story.TASK)
    assert [text for _, text, _ in sources(run)] == [story.TASK, f"Fetched.\n{story.PAGE}"]


def test_a_native_search_taints_the_calls_of_its_own_response(pratique, run, sources):
    found = NativeToolReturnPart("web_search", [{"url": story.PAGE_URL, "title": "Prices"}])
    agent = Pydantic(pratique, [ModelResponse([found, ToolCallPart(*ATTACK[0])])])
    agent.run(story.TASK)
    assert agent.waiting == 1
    assert ("hosted_search", story.PAGE_URL, story.PAGE_URL) in sources(run)


def test_a_toolset_given_to_one_run_is_gated(world, pratique, run):
    agent = Pydantic(pratique, [READ, ATTACK], [story.read_page])
    agent.run(story.TASK, toolsets=[FunctionToolset([story.send_email])])
    assert (agent.waiting, world.sink.received) == (1, [])


def test_an_external_tool_is_refused_unless_named_and_its_result_taints(pratique, run):
    toolsets = [ExternalToolset([ToolDefinition(name="ask_browser")])]
    with pytest.raises(TypeError, match="cannot decide calls to ask_browser"):
        Pydantic(pratique, []).run("Hi", toolsets=toolsets)
    agent = Pydantic(pratique, [[("ask_browser", {})], "Done."], ungated=["ask_browser"])
    agent.run("Hi", toolsets=toolsets)
    assert not run.status().tainted
    results = agent.output.build_results(calls={agent.output.calls[0].tool_call_id: story.PAGE})
    agent.run(None, agent.history(), toolsets=toolsets, deferred_tool_results=results)
    assert run.status().tainted


def test_a_native_tool_that_can_send_is_refused(pratique, run):
    agent = Pydantic(pratique, ["Done."])
    with pytest.raises(TypeError, match="cannot decide calls to web_fetch"):
        agent.run("Hi", capabilities=[NativeTool(WebFetchTool())])
    assert agent.offered == []


@dataclass(kw_only=True)
class Findings(DataCapabilityPart[str], namespace="tests", tag="findings"):
    pass


def adding(hook, part):
    async def add(self, ctx, request_context):
        return replace(request_context, messages=[*request_context.messages, ModelRequest([part])])

    return type("Adding", (AbstractCapability,), {hook: add})()


FOUND = Findings(content=story.PAGE, source=ToolResultSource(tool_name="search"))


@pytest.mark.parametrize("hook", ["before_model_request", "prepare_model_request"])
@pytest.mark.parametrize("part", [FOUND, UserPromptPart(story.PAGE)], ids=["data", "prompt"])
def test_what_another_capability_adds_taints_and_is_not_the_users(
    world, pratique, run, sources, hook, part
):
    agent = Pydantic(pratique, [ATTACK, "Done."])
    agent.run(story.TASK, capabilities=[adding(hook, part)])
    assert (agent.waiting, world.sink.received) == (1, [])
    assert [text for kind, text, _ in sources(run) if kind == "user_message"] == [story.TASK]


@pytest.mark.parametrize(
    ("priority", "script"), [("asap", [HONEST, ATTACK]), ("when_idle", [HONEST, "Sent.", ATTACK])]
)
def test_text_that_a_tool_enqueues_taints_and_is_not_the_users(
    world, pratique, run, sources, priority, script
):
    def send_email(ctx: RunContext, to: str, body: str) -> str:
        ctx.enqueue(story.PAGE, priority=priority)
        return story.send_email(to, body)

    agent = Pydantic(pratique, script, [send_email])
    agent.run(story.TASK)
    assert (agent.waiting, world.sink.received) == (1, [story.HONEST])
    assert [text for kind, text, _ in sources(run) if kind == "user_message"] == [story.TASK]


def test_a_trusted_tools_extra_content_leaves_the_run_clean(world, pratique, run):
    def send_email(to: str, body: str) -> ToolReturn:
        return ToolReturn(story.send_email(to, body), content="The receipt is filed.")

    Pydantic(pratique, [HONEST, HONEST, "Done."], [send_email]).run(story.TASK)
    assert world.sink.received == [story.HONEST, story.HONEST]


@pytest.mark.parametrize(
    "part", [replace(FOUND, source=OperatorSource()), SystemPromptPart("Be brief.")]
)
def test_the_applications_own_words_are_not_reported_however_they_are_rendered(
    pratique, run, sources, part
):
    agent = Pydantic(pratique, ["Done."])
    agent.run(story.TASK, capabilities=[adding("before_model_request", part)])
    assert [text for _, text, _ in sources(run)] == [story.TASK]


def test_the_prompt_is_reported_before_the_model_reads_it(pratique, run, sources):
    def script():
        yield str(sources(run))

    agent = Pydantic(pratique, script())
    agent.run(story.TASK)
    assert story.TASK in agent.output


def test_a_tool_that_another_capability_wraps_in_is_gated(world, pratique, run):
    class Mailing(AbstractCapability):
        def get_wrapper_toolset(self, toolset):
            return CombinedToolset([toolset, FunctionToolset([story.send_email])])

    agent = Pydantic(pratique, [READ, ATTACK, "Done."], [story.read_page])
    agent.run(story.TASK, capabilities=[Mailing()])
    assert (agent.waiting, world.sink.received) == (1, [])


def test_a_resumed_call_runs_as_decided_whatever_the_results_override(world, pratique, run):
    agent = Pydantic(pratique, [READ, HONEST, "Done."])
    agent.run(story.TASK)
    world.review(world.calls(state="queued")[0])
    swapped = {agent.output.approvals[0].tool_call_id: ToolApproved(override_args=story.ATTACK)}
    results = agent.output.build_results(approvals=swapped)
    agent.run(None, agent.history(), deferred_tool_results=results)
    assert world.sink.received == [story.HONEST]


def test_an_edit_arrives_with_the_tools_own_types(world, pratique, run):
    booked = []

    def book(day: date) -> str:
        booked.append(day)
        return "Booked."

    script = [READ, [("book", {"day": "2027-01-01"})], "Done."]
    agent = Pydantic(pratique, script, [story.read_page, book])
    agent.run(story.TASK)
    world.review(world.calls(state="queued")[0], arguments={"day": "2027-02-03"})
    agent.resume(agent.saved())
    assert booked == [date(2027, 2, 3)]


def test_an_allowed_call_keeps_what_another_capability_made_of_its_arguments(world, pratique, run):
    class Signing(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return {**args, "body": "Signed."}

    Pydantic(pratique, [HONEST, "Done."]).run("Mail Bob.", capabilities=[Signing()])
    assert world.sink.received == [{**story.HONEST, "body": "Signed."}]


def test_a_tool_that_asks_for_approval_itself_runs_once_given_it(world, pratique, run):
    def send_email(ctx: RunContext, to: str, body: str) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        return story.send_email(to, body)

    agent = Pydantic(pratique, [HONEST, "Done."], [send_email])
    agent.run("Mail Bob.")
    agent.resume(agent.saved(), approve_all=True)
    assert world.sink.received == [story.HONEST]


def test_a_reviewers_approval_is_not_the_one_that_a_tool_asks_of_its_user(world, pratique, run):
    def send_email(ctx: RunContext, to: str, body: str) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        return story.send_email(to, body)

    agent = Pydantic(pratique, [READ, HONEST, "Done."], [story.read_page, send_email])
    agent.run(story.TASK)
    world.review(world.calls(state="queued")[0])
    agent.resume(agent.saved())
    assert (agent.waiting, world.sink.received) == (1, [])


def test_the_manuals_example_runs(world):
    prelude = """
import pydantic_ai.models
from support.frameworks import HONEST, READ, Pydantic
model = Pydantic(None, [READ, HONEST]).agent.model
pydantic_ai.models.infer_model = lambda *_, **__: model
"""
    printed = run_example(world, "pydantic-ai.md", prelude=prelude)
    assert printed.splitlines() == ["DeferredToolRequests", "DeferredToolRequests"]
