"""The MCP server that the host talks to."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server import NotificationOptions, Server
from mcp.server.context import ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    PromptsListChanged,
    ResourcesListChanged,
    ToolsListChanged,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from pratique_client import AsyncPratique, InvalidCall, MemoryTools, PratiqueError, RunPaused
from pratique_client._transport.session import logger
from pratique_client.app import AsyncApp
from pratique_client.gateway import mending, results
from pratique_client.gateway.asking import Answer, Asking
from pratique_client.gateway.calling import STATUS, Calls
from pratique_client.gateway.catalog import Catalog
from pratique_client.gateway.config import ServerConfig
from pratique_client.gateway.conversation import PAUSED, Conversation, Identity
from pratique_client.gateway.resources import Resources
from pratique_client.gateway.upstream import Down, Upstream

POLL_SECONDS = 2
GLANCE_SECONDS = 0.25
CLOSING_SECONDS = 10

MEMORY = MemoryTools()
OWN_TOOLS = [
    types.Tool(
        name=STATUS,
        description="Find out what became of a call that was queued for review, or whose effect "
        "was unknown: its result, and any change that the reviewer made. "
        "Without `call`, list the recent ones.",
        input_schema={
            "type": "object",
            "properties": {"call": {"type": "string", "description": "The call's id."}},
        },
    ),
    *(
        types.Tool(name=tool.name, description=tool.description, input_schema=tool.parameters)
        for tool in MEMORY.tools
    ),
]
INSTRUCTIONS = (
    "A risky call may be queued for a person to review. It then runs by itself once approved. "
    f"Do not repeat it: tell the user, go on with other work, and ask {STATUS} later."
)


class Gateway:
    def __init__(
        self,
        pratique: AsyncPratique,
        identity: Identity,
        servers: Sequence[ServerConfig],
        *,
        app: AsyncApp | None,
        list_seconds: float,
    ) -> None:
        self.conversation, self.list_seconds = Conversation(pratique, identity), list_seconds
        mending.read_odd_answers()
        upstreams = [Upstream(server) for server in servers]
        self.catalog = Catalog(self.conversation, upstreams, [tool.name for tool in OWN_TOOLS])
        self.calls = Calls(self.catalog)
        self.resources = Resources(self.calls)
        self.asking = Asking(self.calls, app)
        self._changes = InMemorySubscriptionBus()
        self._host: ServerSession | None = None
        self._announced: list[Upstream] = []  # the servers that the host has heard of

    async def serve(self) -> int:
        """Serve the host on stdio until it leaves or sends a signal, and return the exit status."""
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        for each in (signal.SIGTERM, signal.SIGINT):
            signal.signal(each, lambda *_: loop.call_soon_threadsafe(stop.set))
        self.catalog.start()
        jobs = (self._talk(), stop.wait(), self._watch(), self._announce_late_servers())
        talking, stopping, *watching = map(asyncio.create_task, jobs)
        await asyncio.wait([talking, stopping], return_when=asyncio.FIRST_COMPLETED)
        for task in watching:
            task.cancel()
        if running := list(self.calls.running.values()):  # approved calls may finish
            waits: list[asyncio.Task[Any]] = [stopping, asyncio.create_task(asyncio.wait(running))]
            await asyncio.wait(waits, timeout=CLOSING_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        await self.aclose()
        if not talking.done():
            os._exit(0)  # the thread that reads stdin cannot be stopped
        talking.result()
        return 0

    async def check(self) -> int:
        """Register every tool and print its label's status. This starts no run and runs no call."""
        async with aclosing(self):
            try:
                await self.catalog.pin()
                await self.catalog.vet()
                key_faults = await self.asking.key_faults()
            except PratiqueError as error:
                print(f"pratique-mcp: {error}", file=sys.stderr)
                return 1
        for name, status in sorted(self.conversation.pratique.session.tool_statuses.items()):
            changed = ", but changed since" if status["definition_changed"] else ""
            print(f"{name}: {'labelled' if status['label_version'] else 'unlabelled'}{changed}")
        down = [each for each in self.catalog.upstreams if each not in self.catalog.pinned]
        faults = [f"server {each.name!r} gave no tools" for each in down]
        faults += [f"the tool {name!r} cannot be used" for name in sorted(self.catalog.left_out)]
        faults += key_faults
        for fault in faults:
            print(f"pratique-mcp: {fault}.", file=sys.stderr)
        return int(bool(faults))

    async def aclose(self) -> None:
        """Report the unfinished calls, and only then stop the servers: the host may not wait."""
        await self.calls.abandon()
        await self.conversation.pratique.close()
        if self.asking.app:
            await self.asking.app.close()
        for task in self.catalog.starting.values():
            task.cancel()
        await asyncio.gather(*(upstream.close() for upstream in self.catalog.upstreams))

    async def _talk(self) -> None:
        server: Server[None] = Server(
            "pratique",
            version=version("pratique-client"),
            instructions=INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_resources=partial(self._list, "resources", types.ListResourcesResult),
            on_list_resource_templates=partial(
                self._list, "resource_templates", types.ListResourceTemplatesResult
            ),
            on_read_resource=self._read_resource,
            on_list_prompts=partial(self._list, "prompts", types.ListPromptsResult),
            on_get_prompt=self._get_prompt,
            on_subscriptions_listen=ListenHandler(self._changes),
        )
        changing = NotificationOptions(
            prompts_changed=True, resources_changed=True, tools_changed=True
        )
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options(changing))

    async def _await_servers(self, host: ServerRequestContext[Any]) -> list[Upstream]:
        """Give the servers a moment to start, and return those that a list can now hold."""
        await self.catalog.pin(self.list_seconds)
        if not self._host:
            self._host, self._announced = host.session, self.catalog.pinned
        return self.catalog.pinned

    async def _announce_late_servers(self) -> None:
        while True:
            await asyncio.sleep(GLANCE_SECONDS)
            if self._host and self._announced != self.catalog.pinned:
                self._announced = self.catalog.pinned
                if self._host.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    for change in (ToolsListChanged, PromptsListChanged, ResourcesListChanged):
                        await self._changes.publish(change())
                else:
                    await self._host.send_tool_list_changed()
                    await self._host.send_prompt_list_changed()
                    await self._host.send_resource_list_changed()

    async def _watch(self) -> None:
        """Run calls as they are approved, send unsent reports, and refresh changed tools."""
        last_problem = ""
        with self.conversation.pratique.session.watch.unchanged() as unchanged:
            while True:
                try:
                    await self.conversation.pratique.flush()
                    await self.calls.start_approved(unchanged)
                    for upstream in self.catalog.upstreams:
                        if upstream.tools_changed:
                            with suppress(Down):
                                await self.catalog.refresh(upstream)
                    last_problem = ""
                except PratiqueError as error:
                    if str(error) != last_problem:
                        logger.warning("%s", _text(error))
                    last_problem = str(error)
                await asyncio.sleep(POLL_SECONDS)

    async def _list_tools(self, host: ServerRequestContext[Any], _: Any) -> types.ListToolsResult:
        upstreams = await self._await_servers(host)
        with _as_mcp_error():
            try:
                await self.catalog.vet()
                await self.conversation.run()
            except PratiqueError:
                # List the tools anyway, as many hosts ask only once. The list cannot harm a run
                # that starts tainted, and no call is decided until the list has been recorded.
                if self.conversation.identity.start_clean:
                    raise
        return types.ListToolsResult(tools=[*self.catalog.shown(upstreams), *OWN_TOOLS])

    async def _call_tool(
        self, host: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> Answer:
        try:
            answer = await self.asking.ask(host, await self._answer(params))
        except PratiqueError as error:
            return results.text_result(_text(error), error=True)
        if isinstance(answer, types.InputRequiredResult):
            return answer
        return mending.for_host(answer, host.protocol_version)

    async def _answer(self, params: types.CallToolRequestParams) -> types.CallToolResult:
        name, arguments = params.name, params.arguments or {}
        if params.request_state:
            return await self.asking.answered(params.request_state, params.input_responses)
        if name == STATUS:
            id = str(arguments.get("call") or "").strip()
            return await (self.calls.status(id) if id else self.calls.recent())
        if name in MEMORY:
            await self.catalog.vet()
            outcome = await (await self.conversation.run()).call_memory(MEMORY, name, arguments)
            return results.text_result(outcome.text, error=not outcome.ok)
        return (await self.calls.call(await self.catalog.full_name(name), arguments)).answer()

    async def _list(
        self, kind: str, result: Callable[..., Any], host: ServerRequestContext[Any], _: Any
    ) -> Any:
        await self._await_servers(host)
        with _as_mcp_error():
            return result(**{kind: await self.resources.listed(kind)})

    async def _read_resource(
        self, _: Any, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        with _as_mcp_error():
            return await self.resources.resource(params.uri)

    async def _get_prompt(
        self, _: Any, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        with _as_mcp_error():
            return await self.resources.prompt(params.name, params.arguments)


@contextmanager
def _as_mcp_error() -> Iterator[None]:
    try:
        yield
    except PratiqueError as error:
        code = types.INVALID_PARAMS if isinstance(error, InvalidCall) else types.INTERNAL_ERROR
        raise MCPError(code, _text(error)) from None


def _text(error: PratiqueError) -> str:
    return str(RunPaused(PAUSED, ran=error.ran) if isinstance(error, RunPaused) else error)
