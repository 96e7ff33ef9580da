"""Each host's format: one module, which reads its events and writes its replies."""

from importlib import import_module
from typing import Protocol, cast

from pratique_client.hook.events import Event, Reply, Verdict
from pratique_client.models import Json

NAMES = ("claude-code", "codex", "gemini", "cursor")


class Host(Protocol):
    def read(self, raw: Json) -> Event | None:
        """Return the event, or None if it is of no concern. Raises `BadEvent`."""

    def write(self, event: Event, verdict: Verdict) -> Reply:
        """Return the reply to an event. A `start` or a `stop` is never blocked."""


def named(name: str) -> Host:
    return cast(Host, import_module(f"{__name__}.{name.replace('-', '_')}"))
