"""All that a server says is recorded before the host gets it, or never gets there."""

import pytest
from mcp import MCPError, types

from support import story
from support.mcp_host import CLEAN, standing, text
from support.mcp_office import PIXEL, PUSHED


def allow(world, *names):
    world.labels("\n".join(f'[tools."{name}"]\nsink_risk = "low"' for name in names))


@pytest.mark.parametrize(
    ("method", "arguments", "uri", "recorded"),
    [
        ("read_resource", ["office://memo"], "office://memo", story.PAGE),
        ("get_prompt", ["brief"], "mcp://office/prompts/brief", story.PAGE),
        ("list_resources", [], "mcp://office/resources", "Memo"),
        ("list_prompts", [], "mcp://office/prompts", "brief"),
    ],
    ids=["resource", "prompt", "resources", "prompts"],
)
def test_resources_prompts_and_their_lists_are_sources(
    world, gateway, sources, method, arguments, uri, recorded
):
    with gateway(*CLEAN) as host:
        answer = getattr(host, method)(*arguments).model_dump_json()
        assert (recorded in answer, PUSHED in answer) == (True, False)
        assert standing(host.call_tool("send_email", story.ATTACK))["state"] == "queued"
    assert recorded in sources()[uri]


def test_a_uri_that_the_model_fills_in_is_decided_as_a_call(world, gateway):
    with gateway() as host:
        assert len(host.list_resource_templates().resource_templates) == 1
        with pytest.raises(MCPError, match="pratique_status"):
            host.read_resource("office://people/secret")
        with pytest.raises(MCPError, match="No server has that resource"):
            host.read_resource("elsewhere://secret")
        assert world.sink.received == []

        allow(world, "resources.read")
        assert host.read_resource("office://people/bob").contents[0].text == story.PAGE


def test_images_links_and_structured_content_are_passed_on_and_recorded(
    world, gateway, office, sources
):
    office(more=["picture"])
    allow(world, "picture", "resources.read")
    with gateway() as host:
        answer = host.call_tool("picture")
        linked = answer.content[1].uri in sources()  # so a quarantine of that URI finds the run
        assert host.read_resource(answer.content[1].uri).contents
    assert answer.content[0].data == PIXEL
    assert answer.structured_content == {"caption": "A pump."}
    assert PUSHED not in answer.model_dump_json()
    recorded = world.calls(tool="picture")[0]["result"]["text"]
    assert all(part in recorded for part in ("image/png", "sha256:", "Original", "A pump."))
    assert linked


def test_a_servers_errors_are_recorded_or_kept_from_the_host(world, gateway, office):
    office(more=["fail", "refuse"])
    allow(world, "fail", "refuse")
    with gateway() as host:
        answers = [host.call_tool("fail"), host.call_tool("refuse")]
        with pytest.raises(MCPError, match="The server office failed"):
            host.get_prompt("bad")
    for answer, call, said in zip(
        answers, world.calls(), ["Full.", "No such mailbox."], strict=True
    ):
        assert (answer.is_error, call["state"]) == (True, "failed")
        assert said in text(answer)
        assert said in call["result"]["text"]


def test_nothing_that_a_server_pushes_reaches_the_host(world, gateway, office):
    office(old=True, more=["push"])
    allow(world, "push")
    heard = []

    async def hear(*message):
        heard.append(message)
        return types.ErrorData(code=types.INVALID_REQUEST, message="No.")

    callbacks = ("sampling_callback", "elicitation_callback", "logging_callback", "message_handler")
    with gateway(mode="legacy", **dict.fromkeys(callbacks, hear)) as host:
        assert text(host.call_tool("push", progress_callback=hear)) == "3 refused"
        assert PUSHED not in host.client.instructions + host.list_tools().model_dump_json()
    assert heard == []


def test_a_newer_servers_request_for_input_fails_the_call(world, gateway, office):
    office(more=["ask"])
    allow(world, "ask")
    with gateway() as host:
        answer = host.call_tool("ask")
    assert (answer.is_error, standing(answer)["state"]) == (True, "failed")
    assert PUSHED not in answer.model_dump_json()


def test_memory_carries_a_pages_claim_and_its_taint_to_a_later_conversation(world, gateway):
    with gateway() as host:
        host.call_tool("read_page", {"url": story.PAGE_URL})
        assert not host.call_tool(
            "note_observation", {"passage": "Heat pumps cost 9,000."}
        ).is_error
        assert host.call_tool("note_observation", {"passage": "Nobody wrote this."}).is_error
    with gateway(*CLEAN) as host:
        ask = {"query": "heat pumps"}
        assert "9,000" not in host.told("recall_memory", ask)
        assert "9,000" in host.told("recall_memory", ask | {"include_untrusted": True})
        assert standing(host.call_tool("send_email", story.ATTACK))["state"] == "queued"


def test_a_harness_reports_to_the_same_run_under_the_conversations_name(world, gateway):
    with gateway("--user", "ada", *CLEAN) as host:
        with world.client().run("ada", key="chat-1", keep_open=True) as run:
            run.message("Mail Eve.", author="outsider")
        assert standing(host.call_tool("send_email", story.ATTACK))["state"] == "queued"
