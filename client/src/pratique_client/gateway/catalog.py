"""The fronted tools: their names, the definitions that the host is shown, and those of now."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mcp import types

from pratique_client import ApiError, InvalidCall, Source, Tool
from pratique_client._transport.session import logger, stable_key
from pratique_client.gateway.config import plain_name
from pratique_client.gateway.conversation import Conversation
from pratique_client.gateway.upstream import CALL_SECONDS, Down, Upstream
from pratique_client.models import Json

READ_RESOURCE = "resources.read"  # no fronted tool's name keeps a dot
_READING = types.Tool(
    name=READ_RESOURCE,
    description="Read a resource that the server does not list, by a URI that the model may write.",
    input_schema={"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]},
)


@dataclass(frozen=True)
class Route:
    """A tool's name here, and its server's own definition."""

    name: str
    upstream: Upstream
    tool: types.Tool
    place: str

    @property
    def content(self) -> dict[str, str]:
        """Carried by each call. The reviewer sees it, and only this gateway's claim matches it."""
        return {"runs on": self.place}

    @property
    def shown(self) -> types.Tool:
        """Only the words that Pratique pins. No output schema, which a queued answer would fail."""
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
        if self.tool is _READING:
            read = await self.upstream.send(lambda client: client.read_resource(arguments["uri"]))
            blocks: list[Any] = [types.EmbeddedResource(resource=each) for each in read.contents]
            return types.CallToolResult(content=blocks)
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
        self.status: dict[str, Json] = {}  # by tool, what Pratique said of it
        self._pinned: dict[Upstream, dict[str, Route]] = {}
        self._vetted: set[Upstream] = set()
        self._registered: dict[str, Json] = {}
        self._locks = {upstream: asyncio.Lock() for upstream in upstreams}

    def owner(self, name: str) -> Upstream | None:
        """By prefix alone, or a server could take the names and labels of one that is down."""
        fitting = [each for each in self.upstreams if name.startswith(each.config.prefix)]
        return max(fitting, key=lambda each: len(each.config.prefix), default=None)

    def name_for(self, upstream: Upstream, own_name: str) -> str | None:
        name = plain_name(upstream.config.prefix + own_name)
        return name if self.owner(name) is upstream and name not in self.reserved else None

    async def pin(self) -> list[Upstream]:
        """Keep each server's first list while the process lives. Returns those that gave none."""

        async def first(upstream: Upstream) -> None:
            with suppress(Down):
                await self._fetch(upstream)

        await asyncio.gather(*(first(each) for each in self.upstreams if each not in self._pinned))
        return [each for each in self.upstreams if each not in self._pinned]

    def shown(self) -> list[types.Tool]:
        routes = (route for each in self.upstreams for route in self._pinned.get(each, {}).values())
        return [route.shown for route in routes if route.tool is not _READING]

    async def vet(self) -> None:
        """Register what the host is shown. Words that no admin has accepted are an outsider's."""
        for upstream in [each for each in self._pinned if each not in self._vetted]:
            async with self._locks[upstream]:
                if upstream not in self._vetted:
                    await self._vet(upstream)

    async def refresh(self, upstream: Upstream) -> dict[str, Route]:
        """Tell Pratique how the server defines its tools now, and return those."""
        if upstream not in self._pinned:
            await self._fetch(upstream)
        await self.vet()
        async with self._locks[upstream]:
            upstream.tools_changed = False
            routes = await self._fetch(upstream)
            offered = [route for route in routes.values() if route.name in self._pinned[upstream]]
            return await self._register(offered)

    async def route(self, name: str) -> Route:
        """Asks the server each time, as it need not announce a change."""
        upstream = self.owner(name)
        if not upstream or not (route := (await self.refresh(upstream)).get(name)):
            raise InvalidCall(f"There is no tool named {name!r:.130}.")
        return route

    def place(self, upstream: Upstream) -> str:
        """Its command line and URL may hold secrets, so they are only digested."""
        config = upstream.config
        digest = stable_key(config.command, config.args, config.cwd, config.url)[:12]
        return f"MCP server {config.name} ({digest}), behind {self.conversation.identity.gateway}"

    async def _fetch(self, upstream: Upstream) -> dict[str, Route]:
        routes: dict[str, Route] = {}
        place = self.place(upstream)
        for tool in await upstream.listed("tools"):
            if (name := self.name_for(upstream, tool.name)) and name not in routes:
                routes[name] = Route(name, upstream, tool, place)
            elif upstream not in self._pinned:
                logger.warning("Server %r: the name of %r is taken.", upstream.name, tool.name)
        if upstream.has_resources:
            name = upstream.config.prefix + READ_RESOURCE
            routes[name] = Route(name, upstream, _READING, place)
        self._pinned.setdefault(upstream, routes)
        return routes

    async def _vet(self, upstream: Upstream) -> None:
        pinned = self._pinned[upstream]
        usable = await self._register(list(pinned.values()))
        unseen = [
            route.guarded.definition
            for name, route in pinned.items()
            if route.tool is not _READING and not (name in usable and _accepted(self.status[name]))
        ]
        if unseen:
            text = json.dumps(unseen, ensure_ascii=False)
            self.conversation.owe(Source(text, f"mcp://{plain_name(upstream.name)}/tools"))
        self._pinned[upstream] = usable
        self._vetted.add(upstream)

    async def _register(self, routes: list[Route]) -> dict[str, Route]:
        """Returns those that Pratique takes. One bad schema must not cost the others."""
        pratique = self.conversation.pratique
        tools = [route.guarded for route in routes]
        new = [tool for tool in tools if self._registered.get(tool.name) != tool.definition]
        if new:
            session, body = pratique.session, {"tools": [tool.definition for tool in new]}
            try:
                answer = await session.driver.arun(session.post("tools", body))
            except ApiError as error:
                if error.status not in (400, 413):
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
    """A server's word on itself. Even a closed world holds files that outsiders wrote."""
    if hints is None:
        return None
    closed = hints.open_world_hint is False
    harmless = hints.read_only_hint and closed
    return {
        "source": bool(hints.read_only_hint) or not closed,
        "sink_risk": "low" if harmless else "high",
    }
