"""Mending a Responses request where the provider's stored history differs from the agent's.

The provider stores calls that the agent was never shown, and not the items that the proxy wrote.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pratique_client.models import Json
from pratique_client.proxy.formats import response_items as items
from pratique_client.proxy.formats.reading import without

OWN = "pratique_"  # how the id begins of an item that the provider does not hold
GAP = f"{OWN}gap_"  # and of one that only marks where a call was left out
NOT_RUN = "The call has not run. Pratique refused it, or it is waiting for approval."
_NOTES, _NOTE_CHARS = 16, 128  # room for about forty calls


@dataclass(frozen=True)
class Stored:
    """How the provider holds an answer. It is kept as notes, under the id that the agent has."""

    id: str = ""  # of the answer's last round
    unanswered: Mapping[str, str] = field(default_factory=dict)  # each unshown call's type, by id
    absent: Sequence[str] = ()  # the ids of the calls that the last round did not make

    @staticmethod
    def keys(answer: str) -> list[str]:
        return [f"stored:{answer}:{part}" for part in range(_NOTES)] if answer else []

    def notes(self, answer: str) -> dict[str, str]:
        kinds = {**self.unanswered, **dict.fromkeys(self.absent, "absent")}
        text = ":".join([self.id, *(f"{kind}.{call}" for call, kind in kinds.items())])
        # The last part is short, even if empty, so that no part of an older note is read.
        parts = [text[at : at + _NOTE_CHARS] for at in range(0, len(text) + 1, _NOTE_CHARS)]
        return dict(zip(self.keys(answer), parts, strict=False))

    @classmethod
    def read(cls, answer: str, notes: Mapping[str, str]) -> "Stored":
        text = ""
        for key in cls.keys(answer):
            text += notes.get(key, "")
            if len(notes.get(key, "")) < _NOTE_CHARS:
                break
        last, *calls = text.split(":")
        kinds = {call: kind for kind, _, call in (each.partition(".") for each in calls)}
        unanswered = {call: kind for call, kind in kinds.items() if kind != "absent"}
        return cls(last, unanswered, [call for call in kinds if call not in unanswered])

    def results(self) -> list[Json]:
        """Return a result for each unshown call, as the provider goes on only once it has them."""
        calls = self.unanswered.items()
        return [item for call, kind in calls for item in items.result_items(kind, call, NOT_RUN)]


def is_own(item: Json) -> bool:
    return str(item.get("id")).startswith(OWN)


def for_provider(given: Sequence[Json], calls: Mapping[str, Json]) -> list[Json]:
    """Return input items with no id that the proxy made. `calls` has calls' items by such an id."""
    mended: list[Json] = []
    for item in given:
        if not is_own(item):
            mended.append(item)
            continue
        # The provider refuses reasoning that lacks the item which followed it.
        while mended and _is_reasoning(mended[-1]):
            mended.pop()
        if item["id"].startswith(GAP):
            continue
        if items.kind_of(item) != "item_reference":
            mended.append(without(item, "id"))
        else:
            notice = {"role": "assistant", "content": NOT_RUN}
            mended.append(without(calls.get(item["id"], notice), "id"))
    return mended


def _is_reasoning(item: Json) -> bool:
    return items.kind_of(item) == "reasoning" or str(item.get("id")).startswith("rs_")
