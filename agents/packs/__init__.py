"""Label packs: ready-made labels for the tools of coding agents and of common MCP servers.

A pack is a file in `labels/`. Each of its `[[groups]]` gives some `tools` one label and says `why`.
A condition that is a name stands for that entry of `conditions.toml`. `digests.json` holds the
digests of the servers' definitions, and is written by `make packs`.
"""

import json
import textwrap
import tomllib
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from agents.errors import Invalid, NotFound
from agents.gate.fields import NAME, NAME_RULE
from agents.tomlfile.writing import table

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Pack:
    name: str
    title: str  # the program, and the version that the labels were written for
    checked: str  # against what
    common: dict[str, Any]  # fields that every label has
    groups: list[dict[str, Any]]
    digests: dict[str, str]  # by tool
    notes: str = ""

    @property
    def tools(self) -> list[str]:
        return [tool for group in self.groups for tool in group["tools"]]

    def as_toml(self, prefix: str | None = None, *, without: Container[str] = ()) -> str:
        """Return the pack as a policy file. `without` has the full names of tools to leave out."""
        prefix = f"{self.name}__" if prefix is None else prefix
        if not all(NAME.fullmatch(prefix + tool) for tool in self.tools):
            raise Invalid(f"prefix: with it, each tool's name must be {NAME_RULE}")
        about = f"Labels for {self.title}. Model-written, and checked against {self.checked}."
        parts = [_comment(f"{about} Read them before you import them."), _comment(self.notes)]
        for group in self.groups:
            tools = [each for each in group["tools"] if prefix + each not in without]
            for tool in tools:
                why = _comment(" ".join(_reasons(group))) if tool == tools[0] else ""
                parts.append(
                    why + table(("tools", prefix + tool), self._label(group, tool, prefix))
                )
        return "\n".join(filter(None, parts))

    def _label(self, group: dict[str, Any], tool: str, prefix: str) -> dict[str, Any]:
        label: dict[str, Any] = {}
        for field, value in group.items():
            match field:
                case "why" | "tools":
                    pass
                case "sibling" | "preview":
                    label[field] = prefix + value
                case "reads" | "writes":  # so that two copies of a server share no store
                    label[field] = [f"{prefix.rstrip('_') or self.name}-{each}" for each in value]
                case "low_risk_when":
                    label[field] = {name: _condition(each) for name, each in value.items()}
                case _:
                    label[field] = value
        listed = {"definitions": [self.digests[tool]]} if tool in self.digests else {}
        return {**label, **self.common, **listed}


@cache
def every() -> list[Pack]:
    digests = json.loads((_HERE / "digests.json").read_text("utf-8"))
    return [
        Pack(name=file.stem, digests=digests.get(file.stem, {}), **_read(file))
        for file in sorted((_HERE / "labels").glob("*.toml"))
    ]


def named(name: str) -> Pack:
    found = {pack.name: pack for pack in every()}
    if name not in found:
        raise NotFound(f"There is no pack named {name!r:.80}. The packs are {', '.join(found)}.")
    return found[name]


@cache
def _read(file: Path) -> dict[str, Any]:
    return tomllib.loads(file.read_text("utf-8"))


def _condition(given: str | dict[str, Any]) -> Any:
    return _read(_HERE / "conditions.toml")[given]["tests"] if isinstance(given, str) else given


def _reasons(group: dict[str, Any]) -> Iterator[str]:
    yield group["why"]
    shared = (each for each in group.get("low_risk_when", {}).values() if isinstance(each, str))
    yield from (_read(_HERE / "conditions.toml")[name]["why"] for name in dict.fromkeys(shared))


def _comment(text: str) -> str:
    return "".join(f"# {line}\n" for line in textwrap.wrap(text, 98, break_on_hyphens=False))
