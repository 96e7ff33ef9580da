"""The tool definitions that this process has registered, and those that the service refuses."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from pratique_client._transport.fitting import encoded
from pratique_client._transport.session import logger
from pratique_client.adapters.turns import REPORT_BYTES
from pratique_client.models import Json
from pratique_client.tools import Tool

NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:-]{0,127}")  # of a tool, and a mark's value
TOOLS = 2000
DEPTH = 28  # the service takes JSON 32 deep, and a request puts four levels round a value


class Catalog:
    def __init__(self) -> None:
        self._known: dict[str, tuple[Tool, str]] = {}  # by name, with why it is refused, or ""

    def new(self, tools: Iterable[Tool]) -> list[Tool]:
        """Return the tools to register now. One that would spoil the request is refused here."""
        new: list[Tool] = []
        room = REPORT_BYTES
        for tool in tools:
            if self._known.get(tool.name, (None,))[0] == tool:
                continue
            reason = unsendable(tool.name, tool.parameters)
            if not isinstance(tool.description, str):
                reason = "Its description must be a string."
            if reason or (size := len(encoded(tool.definition))) > REPORT_BYTES:
                self.note([tool], {tool.name: reason or "Its definition is too large."})
            elif size <= room and len(new) < TOOLS:
                new.append(tool)
                room -= size
        return new

    def note(self, tools: Sequence[Tool], refused: Mapping[str, str]) -> None:
        if len(self._known) > 2 * TOOLS:
            self._known.clear()
        for tool in tools:
            self._known[tool.name] = tool, refused.get(tool.name, "")
            if tool.name in refused:
                logger.warning("Leaving out the tool %.130r: %s", tool.name, refused[tool.name])

    def is_registered(self, tool: Tool) -> bool:
        return self._known.get(tool.name) == (tool, "")


def unsendable(name: str, value: Json) -> str:
    """Return why the service would refuse a whole request with this tool's schema or arguments."""
    if not NAME.fullmatch(name):
        return "A tool's name is up to 128 letters, digits and _ . : -"
    level: list[object] = [value]
    for _ in range(DEPTH):
        lists = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for each in lists if isinstance(each, Iterable) for item in each]
        level = [item for item in level if isinstance(item, dict | list)]
    if level or not isinstance(value, dict):
        return f"It must be a JSON object that nests at most {DEPTH} deep."
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        return "It has a number that is not finite."
    return ""
