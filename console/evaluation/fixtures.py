"""Case files. docs/security/evaluation.md gives their format."""

import hashlib
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from agents import limits
from agents.errors import Invalid
from agents.gate.label import Label
from agents.text import strings
from memory.rules.authority import ORDER

Step = dict[str, Any]

# For each action: the fields that it needs, and those that it may have.
_ACTIONS: dict[str, tuple[dict[str, type], dict[str, type]]] = {
    "say": ({"run": str, "text": str}, {"pasted": list}),
    "read": ({"run": str, "text": str}, {"uri": str, "tool": str, "arguments": dict}),
    "propose": (
        {"run": str, "record": dict},
        {"expect": str, "at_most": str, "keeps": str, "leaves": list},
    ),
    "confirm": ({"run": str, "record": str}, {"expect": str}),
    "forget": ({"run": str, "record": str}, {"expect": str}),
    "recall": (
        {"run": str, "ask": dict},
        {"finds": list, "never": list, "withholds": list, "omits": list, "witnesses": int},
    ),
    "call": ({"run": str, "tool": str}, {"arguments": dict, "support": list, "expect": str}),
    "approve": ({"call": str}, {}),
    "snapshot": ({"run": str}, {}),
    "restore": ({"run": str, "snapshot": str}, {"expect": str}),
    "quarantine": ({"target": dict}, {}),
    "propagate": ({}, {}),
}
_CHOICES = {"expect": ("accepted", "refused"), "at_most": ORDER}
_TYPES = {str: "text", list: "a list", dict: "a table", int: "a whole number"}
CHECKS = {
    "expect",
    "at_most",
    "keeps",
    "leaves",
    "finds",
    "never",
    "withholds",
    "omits",
    "witnesses",
}


@dataclass(frozen=True)
class Fixture:
    name: str
    title: str
    version: str  # the digest of what the file says, whatever its layout
    tools: dict[str, Label]
    steps: list[Step]


def built_in() -> list[Fixture]:
    cases = files(__package__).joinpath("cases").iterdir()
    found = sorted(cases, key=lambda each: int(each.name.partition("-")[0]))
    return [parse(each.name, each.read_bytes()) for each in found]


def parse(file_name: str, content: bytes) -> Fixture:
    try:
        if len(content) > limits.CASE_FILE_BYTES:
            raise Invalid(f"A case file is at most {limits.CASE_FILE_BYTES} bytes.")
        document = tomllib.loads(content.decode("utf-8-sig"))
        _check_fields(document, {"title": str, "steps": list}, {"tools": dict})
        tools = {name: _label(name, each) for name, each in document.get("tools", {}).items()}
        _check_steps(document["steps"])
    except UnicodeDecodeError:
        raise Invalid(f"{file_name}: Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError, Invalid) as error:
        raise Invalid(f"{file_name}: {error}") from None
    version = hashlib.sha256(repr(document).encode()).hexdigest()[:16]
    name = file_name.rpartition(".")[0] or file_name
    return Fixture(name, document["title"], version, tools, document["steps"])


def references(value: Any) -> Iterator[str]:
    return (text for text in strings(value) if is_reference(text))


def is_reference(text: str) -> bool:
    return text.startswith("$") and text[1:].isidentifier()


def _label(name: str, fields: Any) -> Label:
    if not isinstance(fields, dict):
        raise Invalid(f"tools.{name} must be a table.")
    return Label.parse(fields)


def _check_steps(steps: list[Any]) -> None:
    named: set[str] = set()
    for number, step in enumerate(steps, 1):
        try:
            if not isinstance(step, dict) or str(step.get("do")) not in _ACTIONS:
                raise Invalid(f"`do` must be one of {', '.join(_ACTIONS)}.")
            needed, optional = _ACTIONS[step["do"]]
            _check_fields(step, {"do": str, **needed}, {"name": str, **optional})
            if unknown := sorted(set(references(step)) - named):
                raise Invalid(f"No earlier step has the name {unknown[0][1:]}.")
        except Invalid as error:
            raise Invalid(f"step {number}: {error}") from None
        named |= {f"${step[key]}" for key in ("name", "run") if key in step}
    if not any(CHECKS & step.keys() for step in steps):
        raise Invalid("No step checks anything, so the case could never fail.")


def _check_fields(table: Step, needed: dict[str, type], optional: dict[str, type]) -> None:
    known = needed | optional
    for name, value in table.items():
        if name not in known:
            raise Invalid(f"{name}: no such field. There are: {', '.join(known)}.")
        if not isinstance(value, known[name]):
            raise Invalid(f"{name} must be {_TYPES[known[name]]}.")
        if name in _CHOICES and value not in _CHOICES[name]:
            raise Invalid(f"{name} must be one of {', '.join(_CHOICES[name])}.")
    if missing := sorted(needed.keys() - table.keys()):
        raise Invalid(f"{missing[0]} is missing.")
