"""The fronted servers' tools: their names, their first (pinned) and their current definitions."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mcp import types

from pratique_client import ApiError, InvalidCall, Source, Tool
from pratique_client._transport.session import INVALID_OR_TOO_LARGE, logger, stable_key
from pratique_client.gateway.config import plain_name
from pratique_client.gateway.conversation import Conversation
from pratique_client.gateway.upstream import CALL_SECONDS, Down, Upstream
from pratique_client.models import Json

READ_RESOURCE = "resources.read"  # no fronted tool's name keeps a dot
_READER = types.Tool(
    name=READ_RESOURCE,
    description="Read a resource that the server does not list, by a URI that the model may write.",
    input_schema={"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]},
)


@dataclass(frozen=True)
class Route:
    """A fronted tool: its name in the gateway, its server, and that server's definition."""

    name: str
    upstream: Upstream
    tool: types.Tool
    location: str

    @property
    def content(self) -> dict[str, str]:
        """Text sent with each call: reviewers see it, and only this gateway's claim matches it."""
        return {"runs on": self.location}

    @property
    def shown(self) -> types.Tool:
        """The definition for the host, with only the text that Pratique pins.

        It has no output schema, which the answer to a queued call would not satisfy.
        """
        hints = self.tool.annotations
        return types.Tool(
            name=self.name,
            description=self.tool.description,
            input_schema=self.tool.input_schema,
            annotations=hints and hints.model_copy(update={"title": None}),
        )

    @property
    def guarded(self) -> Tool:
        return Tool(
            self.name,
            self.tool.description or "",
            self.tool.input_schema,
            suggested_label=_suggested(self.tool.annotations),
            content=lambda **_: self.content,
        )

    async def invoke(self, arguments: Json) -> types.CallToolResult:
        if self.tool is _READER:
            read = await self.upstream.send(lambda client: client.read_resource(arguments["uri"]))
            blocks: list[Any] = [types.EmbeddedResource(resource=each) for each in read.contents]
            return types.CallToolResult(content=blocks, _meta=read.meta)
        result: types.CallToolResult = await self.upstream.send(
            lambda client: client.call_tool(self.tool.name, arguments, CALL_SECONDS)
        )
        links = (each for each in result.content if isinstance(each, types.ResourceLink))
        self.upstream.links.update(link.uri for link in links)
        return result


class Catalog:
    def __init__(
        self, conversation: Conversation, upstreams: Sequence[Upstream], reserved: Sequence[str]
    ) -> None:
        self.conversation, self.upstreams, self.reserved = conversation, upstreams, reserved
        self.status: dict[str, Json] = {}  # by tool name, Pratique's answer to its registration
        self._pinned: dict[Upstream, dict[str, Route]] = {}
        self._vetted: set[Upstream] = set()
        self._registered: dict[str, Json] = {}
        self._locks = {upstream: asyncio.Lock() for upstream in upstreams}

    def owner(self, name: str) -> Upstream | None:
        """Find a tool's server by prefix alone, so that no server takes a down server's names."""
        fitting = [each for each in self.upstreams if name.startswith(each.config.prefix)]
        return max(fitting, key=lambda each: len(each.config.prefix), default=None)

    def name_for(self, upstream: Upstream, own_name: str) -> str | None:
        name = plain_name(upstream.config.prefix + own_name)
        return name if self.owner(name) is upstream and name not in self.reserved else None

    async def pin(self) -> list[Upstream]:
        """Keep each server's first tool list for good, and return the servers that gave none."""

        async def first(upstream: Upstream) -> None:
            with suppress(Down):
                await self._fetch(upstream)

        await asyncio.gather(*(first(each) for each in self.upstreams if each not in self._pinned))
        return [each for each in self.upstreams if each not in self._pinned]

    def shown(self) -> list[types.Tool]:
        routes = (route for each in self.upstreams for route in self._pinned.get(each, {}).values())
        return [route.shown for route in routes if route.tool is not _READER]

    async def vet(self) -> None:
        """Register the pinned tools. Definitions that no admin has accepted taint the run."""
        for upstream in [each for each in self._pinned if each not in self._vetted]:
            async with self._locks[upstream]:
                if upstream not in self._vetted:
                    await self._vet(upstream)

    async def refresh(self, upstream: Upstream) -> dict[str, Route]:
        """Register the server's current definitions with Pratique, and return its routes."""
        if upstream not in self._pinned:
            await self._fetch(upstream)
        await self.vet()
        async with self._locks[upstream]:
            upstream.tools_changed = False
            routes = await self._fetch(upstream)
            offered = [route for route in routes.values() if route.name in self._pinned[upstream]]
            return await self._register(offered)

    async def route(self, name: str) -> Route:
        """Find a tool in its server's current list, as a server need not announce a change."""
        upstream = self.owner(name)
        if not upstream or not (route := (await self.refresh(upstream)).get(name)):
            raise InvalidCall(f"There is no tool named {name!r:.130}.")
        return route

    def location(self, upstream: Upstream) -> str:
        """Describe where a server runs. Its command and URL are hashed, as they may be secret."""
        config = upstream.config
        digest = stable_key(config.command, config.args, config.cwd, config.url)[:12]
        return f"MCP server {config.name} ({digest}), behind {self.conversation.identity.gateway}"

    async def _fetch(self, upstream: Upstream) -> dict[str, Route]:
        routes: dict[str, Route] = {}
        location = self.location(upstream)
        for tool in await upstream.listed("tools"):
            if (name := self.name_for(upstream, tool.name)) and name not in routes:
                routes[name] = Route(name, upstream, tool, location)
            elif upstream not in self._pinned:
                logger.warning("Server %r: the name of %r is taken.", upstream.name, tool.name)
        if upstream.has_resources:
            name = upstream.config.prefix + READ_RESOURCE
            routes[name] = Route(name, upstream, _READER, location)
        self._pinned.setdefault(upstream, routes)
        return routes

    async def _vet(self, upstream: Upstream) -> None:
        pinned = self._pinned[upstream]
        usable = await self._register(list(pinned.values()))
        unseen = [
            route.guarded.definition
            for name, route in pinned.items()
            if route.tool is not _READER and not (name in usable and _accepted(self.status[name]))
        ]
        if unseen:
            text = json.dumps(unseen, ensure_ascii=False)
            self.conversation.defer(Source(text, upstream.uri("tools")))
        self._pinned[upstream] = usable
        self._vetted.add(upstream)

    async def _register(self, routes: list[Route]) -> dict[str, Route]:
        """Register tools and return those accepted. One bad schema does not block the others."""
        pratique = self.conversation.pratique
        tools = [route.guarded for route in routes]
        new = [tool for tool in tools if self._registered.get(tool.name) != tool.definition]
        if new:
            session, body = pratique.session, {"tools": [tool.definition for tool in new]}
            try:
                answer = await session.driver.arun(session.post("tools", body))
            except ApiError as error:
                if error.status not in INVALID_OR_TOO_LARGE:
                    raise
                if len(routes) == 1:
                    logger.warning("The tool %s is left out: %s", routes[0].name, error)
                    return {}
                half = len(routes) // 2
                return await self._register(routes[:half]) | await self._register(routes[half:])
            self.status.update((each["name"], each) for each in answer["tools"])
            for tool in new:
                self._registered[tool.name] = tool.definition
                pratique.add_tool(tool)
        return {route.name: route for route in routes}


def _accepted(status: Json) -> bool:
    return bool(status["label_version"]) and not status["definition_changed"]


def _suggested(hints: types.ToolAnnotations | None) -> Json | None:
    """Suggest a label from a server's hints. Even a closed world holds outsiders' files."""
    if hints is None:
        return None
    closed = hints.open_world_hint is False
    harmless = hints.read_only_hint and closed
    return {
        "source": bool(hints.read_only_hint) or not closed,
        "sink_risk": "low" if harmless else "high",
    }
