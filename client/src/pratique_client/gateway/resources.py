"""MCP resources and prompts. Each is recorded in the run before the host gets it, as are lists."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from mcp import Client, types
from mcp.shared.uri_template import UriTemplate

from pratique_client import InvalidCall, NotRun, OutcomeUnknown, Source, ToolFailed
from pratique_client._transport import audiences
from pratique_client._transport.session import logger
from pratique_client.gateway import results
from pratique_client.gateway.calling import Calls
from pratique_client.gateway.catalog import READ_RESOURCE
from pratique_client.gateway.upstream import Down, Upstream

READ_WAIT_SECONDS = 20  # for a server that is starting, and may have the resource


class Resources:
    def __init__(self, calls: Calls) -> None:
        self.calls, self.catalog, self.conversation = calls, calls.catalog, calls.conversation

    async def listed(self, kind: str) -> list[Any]:
        shown = []
        for upstream, found in await self._lists(kind):
            items = [results.stripped(item) for item in found]
            if kind == "prompts":
                names = self.catalog.names_for(upstream, items)
                named = [(names.get(each.name), each) for each in items]
                items = [each.model_copy(update={"name": name}) for name, each in named if name]
            if items:
                text = "\n".join(map(results.as_json, items))
                await self.conversation.record_listing(Source(text, upstream.uri(kind)))
                shown += items
        return shown

    async def prompt(self, name: str, arguments: dict[str, str] | None) -> types.GetPromptResult:
        upstream = self.catalog.owner(name)
        prompts = await upstream.listed("prompts") if upstream else []
        names = self.catalog.names_for(upstream, prompts) if upstream else {}
        own = [each for each in names if names[each] == name]
        if not (upstream and own):
            raise InvalidCall(f"There is no prompt named {name!r:.130}.")
        got = await self._ask(upstream, lambda client: client.get_prompt(own[0], arguments))
        audience = audiences.common(
            results.source_of(each.content).audience for each in got.messages
        )
        prompt = types.GetPromptResult(description=got.description, messages=got.messages)
        texts = [prompt.description, *(results.text_of(each.content) for each in prompt.messages)]
        text = "\n".join(filter(None, texts))
        source = Source(text, upstream.uri(f"prompts/{name}"), audience=audience)
        await self.conversation.record(source, audience=results.audience_of(got))
        return results.stripped(prompt)

    async def resource(self, uri: str) -> types.ReadResourceResult:
        await self.catalog.pin(READ_WAIT_SECONDS)
        for upstream, resources in await self._lists("resources"):
            if any(each.uri == uri for each in resources):
                read = await self._ask(upstream, lambda client: client.read_resource(uri))
                contents, audience = read.contents, results.audience_of(read)
                break
        else:
            contents, audience = await self._unlisted(uri), None
        sources = [replace(results.source_of(each), uri=uri) for each in contents]
        await self.conversation.record(*sources, audience=audience)
        return results.stripped(types.ReadResourceResult(contents=contents))

    async def _unlisted(self, uri: str) -> list[results.Contents]:
        """Read a URI that the model wrote. It can carry data out, so the gate decides on it."""
        for upstream, templates in await self._lists("resource_templates"):
            if uri in upstream.links or any(_matches(each.uri_template, uri) for each in templates):
                done = await self.calls.call(upstream.config.prefix + READ_RESOURCE, {"uri": uri})
                if not done.result:
                    raise NotRun(results.text_of(done.answer().content[0]))
                blocks = done.result.content
                return [each.resource for each in blocks if each.type == "resource"]
        raise InvalidCall("No server has that resource.")

    async def _lists(self, kind: str) -> list[tuple[Upstream, list[Any]]]:
        async def one(upstream: Upstream) -> tuple[Upstream, list[Any]]:
            if upstream in self.catalog.starting:
                return upstream, []
            try:
                return upstream, await upstream.listed(kind)
            except Down:
                return upstream, []

        return await asyncio.gather(*map(one, self.catalog.upstreams))

    async def _ask(self, upstream: Upstream, request: Callable[[Client], Awaitable[Any]]) -> Any:
        await self.conversation.run()  # first, as a prompt may fetch a page: Pratique must be up
        try:
            return await upstream.send(request)
        except (ToolFailed, OutcomeUnknown) as error:  # its text is unrecorded, so only log it
            logger.warning("Server %r: %s", upstream.name, error)
            raise NotRun(f"The server {upstream.name} failed. See the gateway's log.") from None


def _matches(template: str, uri: str) -> bool:
    try:
        return UriTemplate.parse(template).match(uri) is not None
    except ValueError:
        return False
