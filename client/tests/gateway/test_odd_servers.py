"""Servers as they are: odd tools, odd results, refusals, and slowness."""

import asyncio
import json
import signal
import subprocess

import pytest
from mcp import types

from pratique_client import InvalidCall, Tool
from pratique_client.gateway import mending, schemas, upstream
from pratique_client.gateway.config import ServerConfig
from pratique_client.gateway.names import distinct_names
from support.mcp_host import GATEWAY, standing, text, write_config
from support.mcp_plain import ENTRY, OBJECT
from support.waiting import eventually

SERVERS = {"plain": ENTRY}
LOW = '[tools.work]\nsink_risk = "low"'
BROKEN = {"type": "object", "minProperties": "many"}
ODD_TOOLS = [
    {"name": "either", "inputSchema": {"anyOf": [OBJECT | {"required": ["a"]}, OBJECT]}},
    {"name": "huge", "inputSchema": OBJECT | {"properties": {"n": {"maximum": 2**63 - 1}}}},
    {"name": "long", "inputSchema": OBJECT, "description": "a" * 70_000},
    {"name": "nulls", "inputSchema": {"properties": None, "required": None}, "annotations": 1},
    {"name": "lax", "inputSchema": {"properties": {"a": True}}, "outputSchema": {"type": "array"}},
    {"name": "bare"},
]


def test_odd_tools_are_usable_and_one_that_is_not_fails_only_the_check(world, gateway, plain):
    unusable = [{"name": "broken", "inputSchema": BROKEN}, {"name": "text", "inputSchema": "a"}]
    plain.set(tools=[*unusable, *ODD_TOOLS, None])
    world.labels('[tools.either]\nsink_risk = "low"')
    with gateway(servers=SERVERS, mode="legacy") as host:
        assert host.names()[:6] == [each["name"] for each in ODD_TOOLS]
        assert "anyOf" not in host.list_tools().tools[0].input_schema
        assert host.told("either") == "Ran either."
    command = [GATEWAY, "--check", "servers.json"]
    checked = subprocess.run(command, cwd=world.folder, capture_output=True, text=True, timeout=300)
    assert checked.returncode == 1
    assert "'broken' cannot be used" in checked.stderr
    assert "'text' cannot be used" in checked.stderr


def test_a_definition_that_is_refused_costs_an_agent_no_other_tool(world):
    world.labels(LOW + '\n[tools.broken]\nsink_risk = "low"')
    pratique, ran = world.client(), []
    pratique.add_tool(Tool("broken", parameters=BROKEN, function=lambda: ran.append("broken")))
    pratique.add_tool(Tool("work", function=lambda: ran.append("work")))
    with pratique.run("ada") as run:
        run.call("work", {})
        assert isinstance(run.call("broken", {}).error, InvalidCall)
    assert ran == ["work"]


def test_names_do_not_depend_on_order_and_change_only_where_they_would_clash():
    own = ["查询", "删除", "a.b", "a_b", "odd/name", "x" * 200]
    names = distinct_names(own, "s__")
    assert names == distinct_names(reversed(own), "s__")
    assert len(set(names.values())) == len(own)
    assert (names["a_b"], names["odd/name"]) == ("s__a_b", "s__odd_name")
    assert len(names["x" * 200]) == 128


def test_each_tool_runs_under_its_own_label_whatever_its_name(world, gateway, plain):
    server, long = "s" * 35, "t" * 39
    plain.set("查询", "删除", long, "off", "a.b")
    labelled = [distinct_names(["查询", "删除"], f"{server}__")["查询"], f"{server}__{long}"]
    for name in (*labelled, f"{server}__off", f"{server}__a_b"):
        world.labels(f'[tools.{name}]\nsink_risk = "low"')
    with gateway(servers={server: ENTRY | {"prefix": None, "disabledTools": ["off"]}}) as host:
        query, delete, short, dotted, status, *_ = host.names()
        assert (status, len(f"mcp__pratique__{short}")) == ("pratique_status", 64)
        plain.set("删除", "查询", long, "off", "a/b")
        assert host.told(query) == "Ran 查询."
        assert standing(host.call_tool(delete))["state"] == "queued"
        assert host.told(short) == host.told(labelled[1]) == f"Ran {long}."
        assert "There is no tool" in host.told(f"{server}__off")
        assert "There is no tool" in host.told(dotted)
    assert len(plain.calls) == 3


def test_whatever_can_be_read_of_an_odd_result_reaches_the_model(world, gateway, plain):
    plain.set("work")
    world.labels(LOW)
    odd = [
        {"content": [], "structuredContent": ["pump"]},
        {"content": [{"type": "video", "caption": "pump"}, {"type": "text", "text": "Seen."}]},
        {"content": "pump"},
        {"content": [{"text": "pump", "annotations": 7}, None], "_meta": 7},
        {"content": [{"type": "text", "text": {"a": "pump"}}]},
        {"toolResult": "pump"},
    ]
    with gateway(servers=SERVERS, mode="legacy") as host:
        assert all("pump" in host.told("work", {"result": each}) for each in odd)
        video = {"type": "video", "caption": "pump", "data": "A" * 4000}
        assert "AAAA" not in host.told("work", {"result": {"content": [video]}})
        hidden = {"type": "video", "a": "pump", "_meta": {"pratique/audience": ["bo@a.test"]}}
        assert "pump" not in host.told("work", {"result": {"content": [hidden]}})
    recorded = [(each["state"], "pump" in each["result"]["text"]) for each in world.calls()]
    assert set(recorded) == {("succeeded", True)}


@pytest.mark.parametrize("on_http", [False, True])
def test_an_answer_that_breaks_the_protocol_is_read_at_once(world, gateway, plain, on_http):
    odd = [
        ({"result": "pump"}, "succeeded"),
        ({"result": [{"type": "text", "text": "pump"}], "error": None}, "succeeded"),
        ({"result": {"content": [{"type": "text", "text": "pump \ud83d"}]}}, "succeeded"),
        ({"error": {"code": -32602, "detail": "pump"}}, "failed"),
        ({"error": "pump"}, "unknown"),
    ]
    plain.set("work")
    world.labels(LOW)
    with plain.on_http() as entry, gateway(servers={"a": entry if on_http else ENTRY}) as host:
        for outcome, state in odd:
            plain.set("work", outcome=outcome)
            answer = host.call_tool("work", {"outcome": 1}, 30)
            assert (standing(answer)["state"], "pump" in text(answer)) == (state, True)
        plain.set("work", outcome={"result": None})
        assert standing(host.call_tool("work", {"outcome": 1}, 30))["state"] == "succeeded"


def test_the_host_is_shown_a_choice_of_objects_as_one_object():
    def form(kind, name):
        return {"properties": {"kind": {"const": kind}, name: {}}, "required": ["kind", name]}

    forms = [{"$ref": "#/$defs/a"}, form("b", "url")]
    definitions = {"a": form("a", "id") | {"allOf": [{"$ref": "#/$defs/a"}]}}
    shown = schemas.for_host(OBJECT | {"oneOf": forms, "$defs": definitions, "not": {"a": 1}})
    assert shown.keys() == {"type", "$defs", "description", "properties", "required"}
    kinds = {"anyOf": [{"const": "a"}, {"const": "b"}]}
    assert shown["properties"] == {"kind": kinds, "id": {}, "url": {}}
    assert shown["required"] == ["kind"]
    assert json.dumps(forms) in shown["description"]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ({"maximum": 2**63 - 1, "minimum": 0}, {"minimum": 0}),
        ({"minimum": 0, "exclusiveMinimum": True}, {"exclusiveMinimum": 0}),
        ({"items": [OBJECT]}, {"prefixItems": [OBJECT], "items": {}}),
        ({"type": "array", "required": True, "title": None}, {"type": "array", "items": {}}),
        ({"default": {"items": [1], "a": None}}, {"default": {"items": [1], "a": None}}),
        (True, {}),
    ],
)
def test_the_host_is_shown_no_form_that_a_provider_refuses(written, shown):
    assert schemas.for_host({"properties": {"items": written}}) == {"properties": {"items": shown}}


def test_an_older_host_gets_a_newer_servers_result_as_text():
    link = types.ResourceLink(name="Memo", uri="office://memo")
    result = types.CallToolResult(content=[link], structured_content=[1], _meta={"a": 1})
    assert mending.for_host(result, "2026-07-28").structured_content == [1]
    older = mending.for_host(result, "2025-03-26")
    assert (older.structured_content, older.meta, older.content[1].text) == (None, {"a": 1}, "[1]")
    assert "office://memo" in older.content[0].text


def test_a_refusal_over_http_is_a_failure_and_a_restarted_server_is_reached(world, gateway, plain):
    plain.set("work")
    world.labels(LOW)
    with plain.on_http() as entry, gateway(servers={"plain": entry}) as host:
        host.list_tools()
        for status in (401, 403, 429):
            for methods in (["tools/call"], ["tools/list", "initialize"]):
                plain.set("work", refuses=dict.fromkeys(methods, status))
                answer = host.call_tool("work")
                assert (standing(answer)["state"], f"HTTP {status}" in text(answer)) == (
                    "failed",
                    True,
                )
        assert plain.calls == []
        for session in ("second", "third"):
            plain.set("work", session=session)
            assert host.told("work") == "Ran work."


@pytest.mark.parametrize("mode", ["2026-07-28", "legacy"])
def test_the_list_does_not_wait_for_a_slow_server_and_is_announced_again(gateway, plain, mode):
    heard = []

    async def hear(message):
        heard.append(message)

    async def listen(client):
        async with client.listen(tools_list_changed=True) as changes:
            heard.append("Listening.")
            async for change in changes:
                heard.append(change)

    plain.set("work", stuck_in="initialize")
    with gateway("--list-seconds", "0.1", servers=SERVERS, mode=mode, message_handler=hear) as host:
        assert "work" not in host.names()
        assert host.list_prompts().prompts == []
        if mode != "legacy":
            host.portal.start_task_soon(listen, host.client)
            eventually(lambda: "Listening." in heard)
        plain.set("work")
        eventually(lambda: any("ListChanged" in type(each).__name__ for each in heard))
        assert "work" in host.names()


def test_a_call_waits_its_turn_at_a_server_that_is_busy(plain, monkeypatch):
    plain.set("work", stuck_in="tools/call")
    config = ServerConfig(
        "plain", "", "stdio", ENTRY["command"], ENTRY["args"], cwd=str(plain.folder)
    )

    async def both(server):
        first = asyncio.create_task(server.send(lambda client: client.call_tool("work")))
        await asyncio.to_thread(eventually, lambda: plain.calls)
        monkeypatch.setattr(upstream, "LIST_SECONDS", 0.05)
        second = asyncio.create_task(server.listed("tools"))
        await asyncio.sleep(0.3)
        monkeypatch.undo()
        plain.set("work")
        try:
            return text(await first), (await second)[0].name
        finally:
            await server.close()

    assert asyncio.run(both(upstream.Upstream(config))) == ("Ran work.", "work")


@pytest.mark.parametrize("approved", [True, False], ids=["stdin closed", "signal alone"])
def test_a_running_call_is_reported_before_the_gateway_exits(world, plain, approved):
    plain.set("work", stuck_in="tools/call")
    if not approved:
        world.labels(LOW)
    write_config(world.folder / "servers.json", SERVERS)
    about = {"capabilities": {}, "clientInfo": {"name": "host", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", **about}},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "work"}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([GATEWAY, "servers.json"], cwd=world.folder, **pipes) as process:
        for each in messages:
            print(json.dumps({"jsonrpc": "2.0", **each}), file=process.stdin, flush=True)
        if approved:
            world.review(eventually(lambda: world.calls(state="queued"))[0])
        eventually(lambda: plain.calls)
        if approved:
            process.stdin.close()
        process.send_signal(signal.SIGTERM)
        eventually(lambda: world.calls(state="unknown"))
        plain.set("work")
        assert process.wait(60) == 0


def test_a_call_is_sent_as_given_though_the_reviewer_sees_its_defaults(world, gateway, plain):
    options = {"properties": {"notify": {"default": True}}}
    schema = OBJECT | {"properties": {"archived": {"default": False}, "options": options}}
    plain.set(tools=[{"name": "update", "inputSchema": schema}])
    given = {"title": "A", "options": {}}
    with gateway(servers=SERVERS) as host:
        host.call_tool("update", given)
        [call] = world.calls()
        world.review(call)
        host.final_status(call)
    assert call["arguments"] == {"title": "A", "options": {"notify": True}, "archived": False}
    assert call["defaults"] == [["options", "notify"], ["archived"]]
    assert plain.calls == [["update", given]]
