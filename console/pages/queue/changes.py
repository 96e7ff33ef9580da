"""Diffs for the card: a person's edit of a call, and what a call does to a file."""

import re
from dataclasses import dataclass
from typing import Any

from agents.calls import previews
from agents.gate.label import Label
from agents.models import Call
from agents.models.calls import PREVIEW
from agents.rendering.visible import text_plain
from console.pages.common import diff
from memory.evidence.values import Value, path_of, values_of

_UNFOLDED = 20  # lines
_WRITTEN = re.compile(r"(new_?|file_?)?(contents?|text)|data", re.IGNORECASE)
_OLD = re.compile(r"old(_?(?:string|str|text|content))?\Z", re.IGNORECASE)


@dataclass(frozen=True)
class Change:
    name: str
    lines: list[diff.Line]
    left_out: int = 0  # changed lines after the last of `lines`

    @property
    def start(self) -> list[diff.Line]:
        return self.lines[:_UNFOLDED]

    @property
    def folded(self) -> list[diff.Line]:
        return self.lines[_UNFOLDED:]

    @property
    def folded_changes(self) -> int:
        return sum(element in ("ins", "del") for element, _ in self.folded)

    @property
    def folds_marks(self) -> bool:
        return any(text_plain(text) != text for _, text in self.folded)


def changes(before: dict[str, Any], after: dict[str, Any], label: Label) -> list[Change]:
    old, new = ({each.name: each for each in values_of(side, label)} for side in (before, after))
    return [
        Change(name, diff.by_line(_lines(old.get(name)), _lines(new.get(name))))
        for name in old | new
        if old.get(name) != new.get(name)
    ]


def of_file(call: Call, label: Label) -> list[Change]:
    """Return each old and new text of an edit, or else a write against the file's present content.

    The arguments are recognised by their names.
    """
    values = values_of(call.arguments, label)
    texts = {
        each.name: each.value for each in values if isinstance(each.value, str) and not each.secret
    }
    pairs = [
        (f"{old} → {new}", texts[old], texts[new])
        for old in texts
        if (new := _OLD.sub(r"new\1", old)) != old and new in texts
    ]
    written, path = list(filter(_WRITTEN.fullmatch, texts)), texts.get(path_of(call))
    if call.preview:
        present = [name for name in call.content if name == PREVIEW]
    else:
        present = [name for name in call.content if name == path] or list(call.content)
    if not pairs and path and len(written) == len(present) == 1:
        name = path if present[0] in (PREVIEW, path) else f"{path}, compared with {present[0]}"
        pairs = [(name, call.content[present[0]], texts[written[0]])]
    found = ((name, diff.by_file(before, after)) for name, before, after in pairs)
    return [Change(name, each.lines, each.left_out) for name, each in found if each.lines]


def content_of(call: Call) -> dict[str, Any]:
    """Return what a page shows of the call's content: its own texts, and its preview's output."""
    text = call.content.get(PREVIEW) if call.preview else None
    return {
        "content": list(call.own_content.items()),  # a template would look up a key named "items"
        "preview": text,
        "previewed": text is not None or previews.found_nothing(call),
    }


def _lines(value: Value | None) -> list[str]:
    return value.text.replace("\r\n", "\n").split("\n") if value else []
