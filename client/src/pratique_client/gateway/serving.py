"""Running a gateway: for a host, or once for a person who is setting it up."""

import sys

from mcp.server.stdio import stdio_server

from pratique_client import PratiqueError
from pratique_client.gateway.server import Gateway


async def serve(gateway: Gateway) -> int:
    server = gateway.server()
    async with gateway.conversation.pratique:
        try:
            async with stdio_server() as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        finally:
            await gateway.close()
    return 0


async def check(gateway: Gateway) -> int:
    """Register every tool and print its label's status. This starts no run and runs no call."""
    catalog = gateway.catalog
    async with gateway.conversation.pratique:
        try:
            down = await catalog.pin()
            await catalog.vet()
        except PratiqueError as error:
            print(f"pratique-mcp: {error}", file=sys.stderr)
            return 1
        finally:
            await gateway.close()
    for name, status in sorted(catalog.status.items()):
        summary = "labelled" if status["label_version"] else "unlabelled"
        print(f"{name}: {summary}{', but changed since' if status['definition_changed'] else ''}")
    for upstream in down:
        print(f"pratique-mcp: server {upstream.name!r} gave no tools.", file=sys.stderr)
    return int(bool(down))
