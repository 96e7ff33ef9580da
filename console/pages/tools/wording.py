"""Labels and definitions as lines of text, and the differences between them."""

import json
import re
from collections.abc import Mapping
from typing import Any

from agents.gate.fields import as_written
from agents.gate.label import Label
from agents.models import Tool
from console.pages.common.diff import Line, by_block


def toml_lines(table: Mapping[str, Any]) -> list[str]:
    """Write a table as TOML. Labels hold only printable text, which JSON spells the same way."""
    return [f"{_key(name)} = {_value(value)}" for name, value in table.items()]


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name)


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(toml_lines(value))} }}" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return "not stated" if value is None else json.dumps(value, ensure_ascii=False)


def label_changes(before: Label, after: Label) -> dict[str, str]:
    """Return "field: old → new" for each field that differs, by the field's name."""
    return {
        name: f"{name}: {_value(as_written(old))} → {_value(as_written(new))}"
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
    return {name: by_block(old, new) for name, (old, new) in parts.items() if old != new}


def suggestion(tool: Tool) -> Label | None:
    return None if tool.suggested_label is None else Label.parse(tool.suggested_label)


def label_text(label: Label) -> str:
    """Write a label as TOML. `private` always appears: it is one of the three main questions."""
    return "\n".join(toml_lines({**label.as_fields(), "private": label.private}))
