"""The MCP server that the host talks to."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from pratique_client import AsyncPratique, InvalidCall, MemoryTools, PratiqueError, RunPaused
from pratique_client._transport.session import logger
from pratique_client.gateway import results
from pratique_client.gateway.calling import STATUS, Calls
from pratique_client.gateway.catalog import Catalog
from pratique_client.gateway.config import ServerConfig
from pratique_client.gateway.conversation import PAUSED, Conversation, Identity
from pratique_client.gateway.resources import Resources
from pratique_client.gateway.upstream import Down, Upstream

POLL_SECONDS = 2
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
        self, pratique: AsyncPratique, identity: Identity, servers: Sequence[ServerConfig]
    ) -> None:
        self.conversation = Conversation(pratique, identity)
        upstreams = [Upstream(server) for server in servers]
        self.catalog = Catalog(self.conversation, upstreams, [tool.name for tool in OWN_TOOLS])
        self.calls = Calls(self.catalog)
        self.resources = Resources(self.calls)

    async def serve(self) -> int:
        """Serve the host on stdio until it leaves, and return the exit status."""
        server: Server[None] = Server(
            "pratique",
            version=version("pratique-client"),
            instructions=INSTRUCTIONS,
            lifespan=self._lifespan,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_resources=partial(self._list, "resources", types.ListResourcesResult),
            on_list_resource_templates=partial(
                self._list, "resource_templates", types.ListResourceTemplatesResult
            ),
            on_read_resource=self._read_resource,
            on_list_prompts=partial(self._list, "prompts", types.ListPromptsResult),
            on_get_prompt=self._get_prompt,
        )
        async with aclosing(self), stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
        return 0

    async def check(self) -> int:
        """Register every tool and print its label's status. This starts no run and runs no call."""
        async with aclosing(self):
            try:
                down = await self.catalog.pin()
                await self.catalog.vet()
            except PratiqueError as error:
                print(f"pratique-mcp: {error}", file=sys.stderr)
                return 1
        for name, status in sorted(self.catalog.status.items()):
            changed = ", but changed since" if status["definition_changed"] else ""
            print(f"{name}: {'labelled' if status['label_version'] else 'unlabelled'}{changed}")
        for upstream in down:
            print(f"pratique-mcp: server {upstream.name!r} gave no tools.", file=sys.stderr)
        return int(bool(down))

    async def aclose(self) -> None:
        async with self.conversation.pratique:  # closed last, to send the reports of late calls
            if running := list(self.calls.running.values()):
                _, late = await asyncio.wait(running, timeout=CLOSING_SECONDS)
                for task in late:
                    task.cancel()  # which reports its outcome as unknown
                await asyncio.wait(running)
            await asyncio.gather(*(upstream.close() for upstream in self.catalog.upstreams))

    @asynccontextmanager
    async def _lifespan(self, _: Server[None]) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(self.catalog.pin()), asyncio.create_task(self._watch())]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()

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

    async def _list_tools(self, *_: Any) -> types.ListToolsResult:
        await self.catalog.pin()
        with _as_mcp_error():
            try:
                await self.catalog.vet()
                await self.conversation.run()
            except PratiqueError:
                # List the tools anyway, as many hosts ask only once. The list cannot harm a run
                # that starts tainted, and no call is decided until the list has been recorded.
                if self.conversation.identity.start_clean:
                    raise
        return types.ListToolsResult(tools=[*self.catalog.shown(), *OWN_TOOLS])

    async def _call_tool(self, _: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        name, arguments = params.name, params.arguments or {}
        try:
            if name == STATUS:
                id = str(arguments.get("call") or "").strip()
                return await (self.calls.status(id) if id else self.calls.recent())
            if name in MEMORY:
                await self.catalog.vet()
                outcome = await (await self.conversation.run()).call_memory(MEMORY, name, arguments)
                return results.text_result(outcome.text, error=not outcome.ok)
            return (await self.calls.call(name, arguments)).answer()
        except PratiqueError as error:
            return results.text_result(_text(error), error=True)

    async def _list(self, kind: str, result: Callable[..., Any], *_: Any) -> Any:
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
