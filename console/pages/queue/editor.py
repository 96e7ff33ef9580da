"""A form for a call's arguments, built from the tool's schema and the values themselves.

A control that is posted unchanged keeps the stored value, byte for byte. So a browser's line ends
and the spelling of a number do not count as edits, and a secret is never sent to the browser.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from agents import limits
from agents.errors import TooLarge
from agents.masking.arguments import MASK, masked
from agents.models import Tool
from agents.rendering.visible import text_plain
from agents.text import digest
from console.pages.queue.schemas import ABSENT, Schema, flatten, schema_of, shaped_like
from memory.evidence.values import WORD

_NUMBER = re.compile(r"-?[0-9]{1,20}(?P<fraction>\.[0-9]{1,30})?(?P<power>[eE][-+]?[0-9]{1,2})?")
_LINE_END = re.compile(r"\r\n?")
# How an error names an argument: the gate's advice, a missing property, and a mail's refusal.
_NAMED = re.compile(r"`([\w.-]+)`|'([\w-]+)' is a required|\. (\w+): ")
_ONE_LINE = 70  # characters
_EMPTY_DEPTH = 3  # of nested blank controls; a schema can refer to itself


@dataclass
class Control:
    name: str
    label: str
    help: str = ""
    widget: str = "text"  # or textarea, number, select, secret, object, array
    text: str = ""
    options: list[tuple[str, str]] = field(default_factory=list)
    children: list["Control"] = field(default_factory=list)
    blanks: int = 0  # rows for new items of an array
    listable: bool = False  # one value now, but the schema also takes a list
    removable: bool = False
    removed: bool = False
    error: str = ""
    stored: Any = ABSENT  # the value in the call
    value: Any = ABSENT  # the value after the edit
    conflict: bool = False  # another reviewer has changed it too
    theirs: str = ""  # in a conflict, the stored value in words, without secrets
    keep: str = ""  # in a conflict, "mine" or "theirs" once the reviewer has chosen

    @property
    def undecided(self) -> bool:
        return self.conflict and self.keep not in ("mine", "theirs")

    @property
    def changed(self) -> bool:
        if self.value != self.stored or self.error:
            return True
        return any(child.changed for child in self.children)

    @property
    def in_use(self) -> bool:
        """Whether it has a value or an error, or a row was added to it."""
        if self.stored is not ABSENT or self.changed or self.blanks or self.conflict:
            return True
        return any(child.in_use for child in self.children)

    @property
    def hides_something(self) -> bool:
        return text_plain(self.text) != self.text


class Editor:
    """The form's tree of controls is `root`. `arguments` is the result of applying `posted`."""

    def __init__(self, arguments: dict[str, Any], tool: Tool, posted: Mapping[str, Any]) -> None:
        self._schema, self._posted = schema_of(tool), dict(posted.items())
        self.controls: dict[str, Control] = {}  # by name
        shown = masked(arguments, tool.label.secret_arguments)
        self.root = self._fill(Control("arg", ""), self._schema, arguments, shown, 0)
        self.arguments: dict[str, Any] = self.root.value

    @property
    def valid(self) -> bool:
        return not any(control.error for control in self.controls.values())

    @property
    def undecided(self) -> bool:
        return any(control.undecided for control in self.controls.values())

    def add_error(self, path: object, message: str) -> None:
        """Show an error beside the arguments that it names, or else beside the one at `path`."""
        inside = f"arg.{path}" if path else "arg"
        named = (f"{inside}.{''.join(groups)}" for groups in _NAMED.findall(message))
        at_fault = [name for name in named if name in self.controls] or [f"arg.{path}"]
        for control in filter(None, map(self.controls.get, at_fault)):
            control.error = message.removeprefix(f"{path}: ")

    def _fill(self, control: Control, schema: Any, value: Any, shown: Any, empty: int) -> Control:
        self.controls[control.name], control.stored = control, value
        if len(self.controls) > limits.EDIT_FIELDS:
            raise TooLarge(f"A form holds at most {limits.EDIT_FIELDS:,} values. Use the API.")
        flat = flatten(schema, self._schema, value)
        control.help = str(flat.get("description", ""))
        control.removable &= value is not ABSENT
        control.removed = control.removable and f"{control.name}:remove" in self._posted
        empty += value is ABSENT or value is None
        if shown == MASK != value:
            control.widget, control.value = "secret", value
        elif flat["type"] == "object":
            self._fill_object(control, flat, value, shown, empty)
        elif flat["listable"] and flat["type"] == "string" and self._has_rows(control):
            has, shows = (
                [each] if value not in (ABSENT, None, "") else [] for each in (value, shown)
            )
            typed = self._posted.get(control.name)  # before the one value became a list
            if typed or (has and typed is not None):
                self._posted |= {f"{control.name}.0": typed, f"{control.name}:blanks": 1 - len(has)}
            self._fill_array(control, flatten(schema, self._schema, []), has, shows, empty)
            control.value = value if control.value == has else control.value
        elif flat["type"] == "array":
            self._fill_array(control, flat, value, shown, empty)
        else:
            self._fill_single(control, flat, value)
            control.listable = flat["listable"] and flat["type"] == "string"
        if control.removed:
            control.value, control.error = ABSENT, ""
        if f"{control.name}:conflict" in self._posted:
            control.conflict, control.keep = True, self._posted.get(f"{control.name}:keep", "")
            control.theirs = "(not set)" if value is ABSENT else _words(shown)
        if control.keep == "theirs":
            control.value, control.error = value, ""
        return control

    def _has_rows(self, control: Control) -> bool:
        return self._posted.get("add") == control.name or f"{control.name}:blanks" in self._posted

    def _fill_object(
        self, control: Control, flat: Schema, value: Any, shown: Any, empty: int
    ) -> None:
        has, shows = (each if isinstance(each, dict) else {} for each in (value, shown))
        result = {}
        for key in has | (flat["properties"] if empty < _EMPTY_DEPTH else {}):
            step = key if WORD.fullmatch(key) else f"~{digest(key)[:16]}"
            child = Control(f"{control.name}.{step}", key, removable=key not in flat["required"])
            schema = flat["properties"].get(key, flat.get("additionalProperties"))
            self._fill(child, schema, has.get(key, ABSENT), shows.get(key), empty)
            if child.children or child.widget != "object" or key in has:
                control.children.append(child)
            if child.value is not ABSENT:
                result[key] = child.value
        control.widget, control.value = "object", result if result or has else value

    def _fill_array(
        self, control: Control, flat: Schema, value: Any, shown: Any, empty: int
    ) -> None:
        has, shows = (each if isinstance(each, list) else [] for each in (value, shown))
        count = str(self._posted.get(f"{control.name}:blanks", ""))
        control.blanks = int(count) if re.fullmatch("[0-9]{1,4}", count) else 0
        control.blanks += self._posted.get("add") == control.name
        fixed, rest = flat.get("prefixItems"), flat.get("items") or (has and shaped_like(has[0]))
        fixed = fixed or flat.get("items")  # older drafts list a tuple's items there
        fixed = fixed if isinstance(fixed, list) else []
        for index in range(len(has) + control.blanks):
            child = Control(f"{control.name}.{index}", f"{control.label} {index + 1}")
            child.removable = True
            if index < len(has):
                schema = fixed[index] if index < len(fixed) else flat.get("items")
                self._fill(child, schema, has[index], shows[index], empty)
            else:
                self._fill(child, fixed[index] if index < len(fixed) else rest, ABSENT, None, 0)
            control.children.append(child)
        result = [child.value for child in control.children if child.value is not ABSENT]
        control.widget, control.value = "array", result if result or has else value

    def _fill_single(self, control: Control, flat: Schema, value: Any) -> None:
        unset = value is ABSENT or value is None
        choices = [True, False] if flat["type"] == "boolean" else flat.get("enum")
        if isinstance(choices, list):
            choices = {_json(each): each for each in [*choices, *[value] * (not unset)]}
            control.widget, first = "select", "" if unset else _json(value)
            control.options = [("", "(not set)")] * (unset or flat["nullable"])
            control.options += [(key, _words(each)) for key, each in choices.items()]
        else:
            first = "" if unset else _LINE_END.sub("\n", _words(value))
            if "\n" in first or len(first) > _ONE_LINE or control.label in ("body", "content"):
                control.widget = "textarea"
            elif flat["type"] != "string":
                control.widget = "number"
        control.text = _LINE_END.sub("\n", self._posted.get(control.name, first))
        control.value = value
        if control.text != first:
            try:
                control.value = _parse(control.text, flat, choices, value)
            except ValueError as wanted:
                control.error = f"This must be {wanted}."


def _parse(text: str, flat: Schema, choices: Any, before: Any) -> Any:
    if flat["type"] == "string" and not isinstance(choices, dict):
        crlf = isinstance(before, str) and 0 < before.count("\n") == before.count("\r\n")
        return text.replace("\n", "\r\n") if crlf else text
    if not text.strip() and flat["nullable"]:
        return None
    if isinstance(choices, dict):
        if text not in choices:
            raise ValueError("one of the choices")
        return choices[text]
    if not (number := _NUMBER.fullmatch(text.strip())):
        raise ValueError("a number such as 1250.5, without separators or units")
    if not (number["fraction"] or number["power"]):
        return int(text)
    if flat["type"] == "integer":
        raise ValueError("a whole number")
    if Decimal(repr(float(text))) != Decimal(text.strip()):
        raise ValueError("a number with fewer digits, or it would be rounded")
    return float(text)


def _json(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _words(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
