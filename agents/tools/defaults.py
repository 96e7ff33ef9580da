"""The defaults that a tool's schema states for the arguments that a call leaves out.

The gate and the approver see a call with them. The tool gets it without: to a tool that updates a
record, a missing field means "leave it as it is".
"""

import json
from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

from agents import limits
from agents.errors import TooLarge
from agents.tools.schemas import Schema, keyword, referred, with_exact_numbers

Path = list[str | int]  # the keys and indexes that lead to a value
_ABSENT = object()


def filled(schema: Schema, given: dict[str, Any]) -> tuple[dict[str, Any], list[Path]]:
    """Return the arguments with their defaults, and where those were added."""
    arguments = deepcopy(given)
    return arguments, list(_Filler(schema).fill([schema], arguments, []))


def without(arguments: dict[str, Any], paths: Iterable[Path]) -> dict[str, Any]:
    given = deepcopy(arguments)
    for *parents, name in present(arguments, paths):
        del _at(given, parents)[name]
    return given


def present(arguments: dict[str, Any] | None, paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if _at(arguments, path) is not _ABSENT]


def untouched(paths: Iterable[Path], before: dict[str, Any], after: dict[str, Any]) -> list[Path]:
    """Return the paths whose values an edit has left as they were."""
    kept = present(before, present(after, paths))
    return [path for path in kept if _at(before, path) == _at(after, path)]


def _at(value: Any, path: Path) -> Any:
    for step in path:
        if isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            value = value.get(step, _ABSENT) if isinstance(value, dict) else _ABSENT
    return value


class _Filler:
    def __init__(self, root: Schema) -> None:
        self.root, self.steps = root, 0

    def fill(self, schemas: list[Any], value: Any, path: Path) -> Iterator[Path]:
        """Add the defaults to `value`, and yield their paths."""
        if not isinstance(value, dict | list) or not (parts := self._parts(schemas, value)):
            return
        if isinstance(value, list):
            for index, item in enumerate(value):
                self._spend(len(parts))
                yield from self.fill([_item(part, index) for part in parts], item, [*path, index])
            return
        for name, inner in value.items():
            self._spend(len(parts))
            yield from self.fill([_property(part, name) for part in parts], inner, [*path, name])
        for part in parts:
            for name, schema in _properties(part).items():
                stated = (each.get("default") for each in self._parts([schema], _ABSENT))
                default = next((each for each in stated if each is not None), None)
                if name not in value and default is not None:
                    self._spend(len(json.dumps(default)))
                    value[name] = with_exact_numbers(default)
                    yield [*path, name]
                    if len(path) < limits.DEFAULT_DEPTH:  # a schema may refer to itself
                        list(self.fill([schema], value[name], [*path, name]))

    def _parts(self, schemas: list[Any], value: Any) -> list[Schema]:
        """Return the schemas, those that they refer to, and the first alternative that fits."""
        found: dict[int, Schema] = {}
        for part in (pending := list(schemas)):
            self._spend(1)
            if isinstance(part, dict) and id(part) not in found:
                found[id(part)] = part
                options = keyword(part, "anyOf", list) or keyword(part, "oneOf", list) or []
                chosen = next((each for each in options if self._fits(each, value)), None)
                inner = [referred(part, self.root), *(keyword(part, "allOf", list) or ()), chosen]
                pending += filter(None, inner)
        return list(found.values())

    def _fits(self, option: Any, value: Any) -> bool:
        """Return whether the value has an alternative's type, required names and fixed values."""
        if not isinstance(option, dict):
            return False
        option = (referred(option, self.root) or {}) | option
        self._spend(1 + len(_properties(option)))
        if value is _ABSENT:
            return True
        kind = "object" if isinstance(value, dict) else "array"
        if kind not in (option.get("type") or kind):
            return False
        fixed = {
            name: [each["const"]] if "const" in each else each["enum"]
            for name, each in _properties(option).items()
            if isinstance(each, dict) and ("const" in each or keyword(each, "enum", list))
        }
        return kind == "array" or (
            all(name in value for name in keyword(option, "required", list) or ())
            and all(value[name] in fixed[name] for name in fixed.keys() & value.keys())
        )

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > limits.DEFAULT_STEPS:
            raise TooLarge("The call is too large to have its tool's defaults filled in.")


def _properties(schema: Schema) -> Schema:
    return keyword(schema, "properties", dict) or {}


def _property(schema: Schema, name: str) -> Any:
    return _properties(schema).get(name, schema.get("additionalProperties"))


def _item(schema: Schema, index: int) -> Any:
    fixed = keyword(schema, "prefixItems", list) or keyword(schema, "items", list) or []
    if index < len(fixed):
        return fixed[index]
    return keyword(schema, "items", dict) or schema.get("additionalItems")
