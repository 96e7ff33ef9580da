"""Labels and definitions as lines of text, and the differences between them."""

import difflib
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from agents.gate.label import Label
from agents.models import Tool


class Line(NamedTuple):
    change: str  # "added", "removed" or "same"
    text: str


def toml_lines(table: Mapping[str, Any]) -> list[str]:
    """As in a label file. A label holds only printable text, which JSON and TOML spell alike."""
    return [f"{_key(name)} = {_value(value)}" for name, value in table.items()]


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name)


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(toml_lines(value))} }}" if value else "{}"
    return json.dumps(value, ensure_ascii=False)


def label_changes(before: Label, after: Label) -> dict[str, str]:
    """A line for each field that differs, by the field's name."""
    return {
        name: f"{name}: {_value(old)} → {_value(new)}"
        for name, old in vars(before).items()
        if old != (new := getattr(after, name))
    }


def schema_text(parameters: Any) -> str:
    return json.dumps(parameters, indent=2, ensure_ascii=False, sort_keys=True)


def definition_diff(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, list[Line]]:
    """Every line of each part that changed: a poisoned line is judged by what stands round it."""
    parts = {
        "Description": (before["description"], after["description"]),
        "Schema": (schema_text(before["parameters"]), schema_text(after["parameters"])),
    }
    return {name: _diff(old, new) for name, (old, new) in parts.items() if old != new}


def _diff(before: str, after: str) -> list[Line]:
    """Runs of lines stay together, so that the renderer can fold a run of blank ones."""
    old, new = before.split("\n"), after.split("\n")
    lines = []
    for tag, old_start, old_end, start, end in difflib.SequenceMatcher(
        None, old, new
    ).get_opcodes():
        if tag in ("replace", "delete"):
            lines.append(Line("removed", "\n".join(old[old_start:old_end])))
        if tag != "delete":
            lines.append(Line("same" if tag == "equal" else "added", "\n".join(new[start:end])))
    return lines


def suggestion(tool: Tool) -> Label | None:
    return None if tool.suggested_label is None else Label.parse(tool.suggested_label)


def label_text(label: Label) -> str:
    """With `private` even at its default, as it answers one of the three questions."""
    return "\n".join(toml_lines({**label.as_fields(), "private": label.private}))
