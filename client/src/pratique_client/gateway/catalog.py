"""The fronted servers' tools: their names, their first (pinned) and their current definitions."""

import asyncio
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from mcp import types

from pratique_client import InvalidCall, Source, Tool, ToolFailed
from pratique_client._transport.session import logger, stable_key
from pratique_client.gateway import schemas
from pratique_client.gateway.conversation import Conversation
from pratique_client.gateway.names import distinct_names, is_shortened, shown_name
from pratique_client.gateway.upstream import CALL_SECONDS, Down, Upstream
from pratique_client.models import Json

READ_RESOURCE = "resources.read"  # no fronted tool's name keeps a dot
_READER = types.Tool(
    name=READ_RESOURCE,
    description="Read a resource that the server does not list, by a URI that the model may write.",
    input_schema={"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]},
)


@dataclass(frozen=True)
class _Fronted(Tool):
    own_name: str = ""

    @property
    def definition(self) -> Json:
        return super().definition | {"own_name": self.own_name}


@dataclass(frozen=True)
class Route:
    """A fronted tool: the name of its label, its server, and that server's definition."""

    name: str
    upstream: Upstream
    tool: types.Tool
    location: str
    refusal: str = ""  # the server turns the gateway away, so a call fails without being sent

    @property
    def shown_name(self) -> str:
        return shown_name(self.name, self.upstream.config.prefix)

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
            name=self.shown_name,
            description=self.tool.description,
            input_schema=schemas.for_host(self.tool.input_schema),
            annotations=hints and hints.model_copy(update={"title": None}),
        )

    @property
    def guarded(self) -> Tool:
        return _Fronted(
            self.name,
            self.tool.description or "",
            self.tool.input_schema,
            suggested_label=_suggested(self.tool.annotations),
            content=lambda **_: self.content,
            own_name=self.tool.name,
        )

    async def invoke(self, arguments: Json) -> types.CallToolResult:
        if self.refusal:
            raise ToolFailed(self.refusal)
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
        self.starting: dict[Upstream, asyncio.Task[None]] = {}  # each awaits its first tool list
        self._overdue: set[asyncio.Task[None]] = set()
        self._pinned: dict[Upstream, dict[str, Route]] = {}
        self._vetted: set[Upstream] = set()
        self._left_out: set[str] = set()
        self._locks = {upstream: asyncio.Lock() for upstream in upstreams}

    @property
    def pinned(self) -> list[Upstream]:
        return [each for each in self.upstreams if each in self._pinned]

    @property
    def left_out(self) -> set[str]:
        """The tools that a server offers and the gateway cannot."""
        unreadable = (x.config.prefix + name for x in self.upstreams for name in x.unreadable)
        return {*self._left_out, *unreadable, *self.conversation.pratique.session.refused_tools}

    def owner(self, name: str) -> Upstream | None:
        """Find a tool's server by prefix alone, so that no server takes a down server's names."""
        fitting = [each for each in self.upstreams if name.startswith(each.config.prefix)]
        return max(fitting, key=lambda each: len(each.config.prefix), default=None)

    def names_for(self, upstream: Upstream, listed: Sequence[Any]) -> dict[str, str]:
        """Return the names of a server's tools or prompts by own name, less any that is taken."""
        names = distinct_names((each.name for each in listed), upstream.config.prefix)
        counts = Counter(names.values())
        return {
            own: name
            for own, name in names.items()
            if self.owner(name) is upstream and name not in self.reserved and counts[name] == 1
        }

    def start(self) -> None:
        """Ask each server that has given no tools yet. Its first list is kept for good."""

        async def first(upstream: Upstream) -> None:
            try:
                with suppress(Down):
                    await self._fetch(upstream)
            finally:
                self._overdue.discard(self.starting.pop(upstream))

        for each in self.upstreams:
            if each not in self._pinned and each not in self.starting:
                self.starting[each] = asyncio.create_task(first(each))

    async def pin(self, seconds: float | None = None) -> None:
        """Wait for the servers' first lists. One that has taken `seconds` is not awaited twice."""
        self.start()
        if tasks := set(self.starting.values()) - (self._overdue if seconds else set()):
            self._overdue |= (await asyncio.wait(tasks, timeout=seconds))[1]

    def shown(self, upstreams: Sequence[Upstream]) -> list[types.Tool]:
        routes = self._by_shown_name(upstreams).values()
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
            current = {each.tool.name: each for each in (await self._fetch(upstream)).values()}
            return await self._register(
                [  # a name stays with the tool that it was first given to
                    replace(current[first.tool.name], name=name)
                    for name, first in self._pinned[upstream].items()
                    if first.tool.name in current
                ]
            )

    async def full_name(self, shown: str) -> str:
        """Return the name of a tool's label, given the name by which the host calls it."""
        if is_shortened(shown) and shown not in self._by_shown_name(self.pinned):
            await self.pin()  # the host may have the name from before a restart
        route = self._by_shown_name(self.pinned).get(shown)
        return route.name if route else shown

    async def route(self, name: str) -> Route:
        """Find a tool in its server's current list, as a server need not announce a change."""
        upstream = self.owner(name)
        try:
            route = upstream and (await self.refresh(upstream)).get(name)
        except Down as down:
            if not (down.turned_away and upstream and name in self._pinned.get(upstream, ())):
                raise
            return replace(self._pinned[upstream][name], refusal=str(down))
        if not route:
            raise InvalidCall(f"There is no tool named {name!r:.130}.")
        return route

    def location(self, upstream: Upstream) -> str:
        """Describe where a server runs. Its command and URL are hashed, as they may be secret."""
        config = upstream.config
        digest = stable_key(config.command, config.args, config.cwd, config.url)[:12]
        return f"MCP server {config.name} ({digest}), behind {self.conversation.identity.gateway}"

    def _by_shown_name(self, upstreams: Sequence[Upstream]) -> dict[str, Route]:
        routes = [route for each in upstreams for route in self._pinned[each].values()]
        shortened = {each.shown_name: each for each in routes if each.shown_name != each.name}
        return {each.shown_name: each for each in routes} | shortened

    async def _fetch(self, upstream: Upstream) -> dict[str, Route]:
        routes: dict[str, Route] = {}
        location, tools = self.location(upstream), await upstream.listed("tools")
        names = self.names_for(upstream, tools)  # of all, so that turning one off renames no other
        for tool in (each for each in tools if upstream.config.offers(each.name)):
            if name := names.get(tool.name):
                routes.setdefault(name, Route(name, upstream, tool, location))
            elif upstream not in self._pinned:
                logger.warning("Server %r: the name of %r is taken.", upstream.name, tool.name)
                self._left_out.add(upstream.config.prefix + tool.name)
        if upstream.has_resources:
            name = upstream.config.prefix + READ_RESOURCE
            routes[name] = Route(name, upstream, _READER, location)
        self._pinned.setdefault(upstream, routes)
        return routes

    async def _vet(self, upstream: Upstream) -> None:
        pinned, statuses = self._pinned[upstream], self.conversation.pratique.session.tool_statuses
        usable = await self._register(list(pinned.values()))
        unseen = [
            route.guarded.definition
            for name, route in pinned.items()
            if route.tool is not _READER and not (name in usable and _accepted(statuses[name]))
        ]
        if unseen:
            text = json.dumps(unseen, ensure_ascii=False)
            self.conversation.defer(Source(text, upstream.uri("tools")))
        self._pinned[upstream] = usable
        self._vetted.add(upstream)

    async def _register(self, routes: list[Route]) -> dict[str, Route]:
        """Register tools, and return those that Pratique accepts."""
        pratique = self.conversation.pratique
        for tool in (route.guarded for route in routes):
            if pratique.session.tool(tool.name).definition != tool.definition:
                pratique.add_tool(tool)
        await pratique.flush()
        return {
            each.name: each for each in routes if each.name not in pratique.session.refused_tools
        }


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
