"""A tool call as a model proposes it, and the checks that the gate can decide it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pratique_client._transport.session import stable_key
from pratique_client.adapters.transcript import Entry
from pratique_client.errors import InvalidCall
from pratique_client.models import Json, Request
from pratique_client.tools import arguments_of


@dataclass(frozen=True)
class ProposedCall:
    """A tool call as the model wrote it. `id` is the framework's."""

    id: str
    tool: str
    arguments: Mapping[str, Any] | str

    def parsed(self) -> Json:
        """Return the arguments as a JSON object, or raise `InvalidCall`."""
        return arguments_of(Request(self.tool, self.arguments))

    @property
    def text(self) -> str:
        """The call as canonical JSON, whether the framework keeps arguments as text or parsed."""
        arguments: Json | str
        try:
            arguments = self.parsed()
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


def has_valid_json(proposed: ProposedCall) -> bool:
    try:
        proposed.parsed()
    except InvalidCall:
        return False
    return True


def refuse_ungated(names: Iterable[str], ungated: Iterable[str]) -> None:
    """Raise `TypeError` for tools that would bypass the gate, unless `ungated` allows them."""
    if refused := sorted(set(names) - set(ungated)):
        raise TypeError(
            f"Pratique cannot decide calls to {', '.join(refused)}. Offer each as a function "
            f"tool, or pass ungated={refused} to let it act unchecked."
        )
