"""Labels as a TOML file: one `[tools.NAME]` table for each tool."""

import codecs
import re
import tomllib
from collections.abc import Mapping
from typing import Any

import tomli_w

from agents.errors import Invalid, TooLarge
from agents.gate.fields import NAME, NAME_RULE
from agents.gate.label import Label, LabelError
from agents.limits import LABEL_FILE_BYTES, TOOLS_PER_TENANT

_SHAPE = "Each tool is a table headed [tools.NAME]."


def parse_labels(data: bytes) -> dict[str, Label]:
    """Return the file's labels by tool. An error names the tool, field and line where it can."""
    document = read_toml(data, "label file")
    try:
        return _labels(document)
    except Invalid as problem:
        if line := _line_of(problem.extra, data.decode("utf-8-sig")):
            raise Invalid(
                f"{problem.detail} See line {line}.", code=problem.code, **problem.extra
            ) from None
        raise


def dump_labels(labels: Mapping[str, Label]) -> str:
    return tomli_w.dumps({"tools": {name: labels[name].as_fields() for name in sorted(labels)}})


def _labels(document: dict[str, Any]) -> dict[str, Label]:
    document = lower_keys(document, "The label file")
    if not document:
        raise Invalid(f"The label file is empty. {_SHAPE}")
    tools = document.pop("tools", {})
    if document:
        stray = next(iter(document))
        raise Invalid(f"{stray!r:.80} has no place in a label file. {_SHAPE}", field=stray)
    if not isinstance(tools, dict):
        raise Invalid(f"tools is not a table. {_SHAPE}", field="tools")
    if len(tools) > TOOLS_PER_TENANT:
        raise TooLarge(f"A label file holds at most {TOOLS_PER_TENANT} tools.")
    return {name: _label(name, fields) for name, fields in tools.items()}


def _line_of(place: Mapping[str, object], text: str) -> int | None:
    """Find the line of an error's `field`, or else its `tool`. tomllib keeps no line numbers."""
    text, line, at = re.sub(r"(?m)^[ \t]*#.*", "", text), None, 0
    # A tool's name is case-sensitive, and a field's is not.
    for part, case in (("tool", re.NOFLAG), ("field", re.IGNORECASE)):
        key = re.escape(str(place.get(part, "")))
        spelling = rf"""(?:^|[\[.{{,])[ \t]*["']?{key}["']?[ \t]*(?=[\].=])"""
        if key and (found := re.compile(spelling, re.MULTILINE | case).search(text, at)):
            line, at = text.count("\n", 0, found.end()) + 1, found.end()
    return line


def read_toml(data: bytes, what: str) -> dict[str, Any]:
    if len(data) > LABEL_FILE_BYTES:
        raise TooLarge(f"A {what} is at most {LABEL_FILE_BYTES // 1024} KiB.")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Invalid(f"The {what} is UTF-16. Save it as UTF-8.")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"Line {line} of the {what} is not UTF-8. Save it as UTF-8.") from None
    except ValueError as error:
        raise Invalid(f"The {what} is not valid TOML: {error}.") from None
    except RecursionError:
        raise Invalid(f"The {what} is nested too deeply.") from None


def _label(name: str, fields: Any) -> Label:
    if not NAME.fullmatch(name):
        raise Invalid(f"Tool {name!r:.80}: a tool's name is {NAME_RULE}", tool=name)
    if not isinstance(fields, dict):
        raise Invalid(f"tools.{name} is not a table. {_SHAPE}", tool=name)
    try:
        return Label.parse(lower_keys(fields, f"Tool {name}", tool=name))
    except LabelError as error:
        field = error.field if NAME.fullmatch(error.field) else f"{error.field!r:.80}"
        detail = f"Tool {name}, field {field}: {error.problem}"
        if error.problem == "no such field." and isinstance(fields.get(field), dict):
            detail += f' A name with a dot needs quotes: [tools."{name}.{field}"].'
        raise Invalid(detail, code=error.code, tool=name, field=error.field) from None


def lower_keys(table: dict[str, Any], where: str, **extra: str) -> dict[str, Any]:
    """Lower-case a table's own keys. Nested keys, which name tools and arguments, keep theirs."""
    lowered: dict[str, Any] = {}
    for key, value in table.items():
        if key.lower() in lowered:
            raise Invalid(f"{where} has {key.lower()!r:.80} twice, in different case.", **extra)
        lowered[key.lower()] = value
    return lowered
