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
    """Write a table as TOML. Labels hold only printable text, which JSON spells the same way."""
    return [f"{_key(name)} = {_value(value)}" for name, value in table.items()]


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name)


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(toml_lines(value))} }}" if value else "{}"
    return json.dumps(value, ensure_ascii=False)


def label_changes(before: Label, after: Label) -> dict[str, str]:
    """Return "field: old → new" for each field that differs, by the field's name."""
    return {
        name: f"{name}: {_value(old)} → {_value(new)}"
        for name, old in vars(before).items()
        if old != (new := getattr(after, name))
    }


def schema_text(parameters: Any) -> str:
    return json.dumps(parameters, indent=2, ensure_ascii=False, sort_keys=True)


def definition_diff(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, list[Line]]:
    """Diff description and schema, keeping every line: a poisoned line is judged in context."""
    parts = {
        "Description": (before["description"], after["description"]),
        "Schema": (schema_text(before["parameters"]), schema_text(after["parameters"])),
    }
    return {name: _diff(old, new) for name, (old, new) in parts.items() if old != new}


def _diff(before: str, after: str) -> list[Line]:
    """Diff by line. Adjacent lines stay in one block, so that the page can fold blank ones."""
    old, new = before.split("\n"), after.split("\n")
    matcher, lines = difflib.SequenceMatcher(None, old, new), []
    for tag, old_start, old_end, start, end in matcher.get_opcodes():
        if tag in ("replace", "delete"):
            lines.append(Line("removed", "\n".join(old[old_start:old_end])))
        if tag != "delete":
            lines.append(Line("same" if tag == "equal" else "added", "\n".join(new[start:end])))
    return lines


def suggestion(tool: Tool) -> Label | None:
    return None if tool.suggested_label is None else Label.parse(tool.suggested_label)


def label_text(label: Label) -> str:
    """Write a label as TOML. `private` always appears: it is one of the three main questions."""
    return "\n".join(toml_lines({**label.as_fields(), "private": label.private}))
