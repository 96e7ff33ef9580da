"""Labels and definitions as lines of text, and the differences between them."""

import json
from collections.abc import Mapping
from typing import Any

from agents.gate.fields import as_written
from agents.gate.label import Label
from agents.models import Tool
from agents.tomlfile.writing import inline, pairs
from console.pages.common.diff import Line, by_block


def _value(value: Any) -> str:
    return "not stated" if value is None else inline(as_written(value))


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
        "Name at its server": (before.get("own_name", ""), after.get("own_name", "")),
        "Description": (before["description"], after["description"]),
        "Schema": (schema_text(before["parameters"]), schema_text(after["parameters"])),
    }
    return {name: by_block(old, new) for name, (old, new) in parts.items() if old != new}


def suggestion(tool: Tool) -> Label | None:
    return None if tool.suggested_label is None else Label.parse(tool.suggested_label)


def label_text(label: Label) -> str:
    """Write a label as TOML. `private` always appears: it is one of the three main questions."""
    return "\n".join(pairs({**label.as_fields(), "private": label.private}))
