"""A tool call as a model asks for it, and which of them the gate can decide."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pratique_client._transport.session import stable_key
from pratique_client.adapters.transcript import Entry
from pratique_client.errors import InvalidCall
from pratique_client.models import Request
from pratique_client.tools import arguments_of


@dataclass(frozen=True)
class Asked:
    """A tool call as the model wrote it. `id` is the framework's."""

    id: str
    tool: str
    arguments: Mapping[str, Any] | str

    @property
    def text(self) -> str:
        """The same, whether a framework keeps the arguments as text or has parsed them."""
        try:
            arguments: object = arguments_of(Request(self.tool, self.arguments))
        except InvalidCall:
            arguments = str(self.arguments)
        return json.dumps([self.tool, arguments], sort_keys=True, ensure_ascii=False)

    @property
    def entry(self) -> Entry:
        return Entry("model", self.text, self.id)

    def answer(self, text: str) -> Entry:
        return Entry("result", text, self.id)

    @property
    def key(self) -> str:
        return stable_key("call", self.id, self.text)


def is_readable(asked: Asked) -> bool:
    try:
        arguments_of(Request(asked.tool, asked.arguments))
    except InvalidCall:
        return False
    return True


def refuse_ungated(names: Iterable[str], ungated: Iterable[str]) -> None:
    if refused := sorted(set(names) - set(ungated)):
        raise TypeError(
            f"Pratique cannot decide calls to {', '.join(refused)}. Offer each as a function "
            f"tool, or pass ungated={refused} to let it act unchecked."
        )
