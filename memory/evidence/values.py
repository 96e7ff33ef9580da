"""A call's arguments as named values, and which of them say where the call goes."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from agents import limits
from agents.gate.label import Label
from agents.masking.arguments import MASK, masked
from agents.models import Call

WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_DESTINATION = re.compile(
    r"(.*_)?(to|cc|bcc|recipient|email|address|attendee|participant|phone|channel|payee|account"
    r"|iban|destination|url|host)(e?s)?(_id|_number)?",
    re.IGNORECASE,
)
_SENDER = re.compile(r"(from|sender|source)(_.*)?", re.IGNORECASE)
_ADDRESS = re.compile(r"[^\s@]++@[^\s@]++|https?://\S++", re.IGNORECASE)
_MESSAGE = re.compile(
    r".*(body|html|markdown|message|text|content|description|comment)", re.IGNORECASE
)
_PATH = re.compile(r"path|(target_)?file(_?path|_?name)?", re.IGNORECASE)
_NAME_CHARS = 100  # a name is repeated for each value below it


@dataclass(frozen=True)
class Value:
    name: str  # such as attendees[0].email
    keys: tuple[str, ...]
    value: Any
    path: tuple[str | int, ...] = ()  # the keys, and the indexes between them
    default: bool = False  # the call leaves it out, and the tool's schema states it
    has_defaults: bool = False  # it is shown whole, and defaults are among its parts

    @property
    def is_text(self) -> bool:
        return isinstance(self.value, str) and self.value != ""

    @property
    def text(self) -> str:
        if self.is_text:
            return str(self.value)
        return json.dumps(self.value, ensure_ascii=False)

    @property
    def secret(self) -> bool:
        return bool(self.value == MASK)


def values_of(arguments: dict[str, Any], label: Label) -> list[Value]:
    """Flatten the arguments, with secrets masked. One with very many parts stays whole, as JSON."""
    found = []
    for key, value in masked(arguments, label.secret_arguments).items():
        whole = Value(_join("", key), (key,), value, (key,))
        found += list(_parts(whole)) if _size(value) <= limits.CARD_VALUES else [whole]
    return found


def marked_values(call: Call, label: Label) -> list[Value]:
    """Return the call's values, with those marked that are its tool's defaults."""
    added = {tuple(path) for path in call.defaults or ()}
    holders = {path[:end] for path in added for end in range(len(path))}
    return [
        replace(
            each,
            default=any(each.path[: end + 1] in added for end in range(len(each.path))),
            has_defaults=each.path in holders,
        )
        for each in values_of(call.arguments, label)
    ]


def destinations(values: list[Value], label: Label) -> list[Value]:
    """Guess from names and formats which values say where the call goes, to show them first."""
    return [each for each in values if _is_destination(each, label)]


def is_message(value: Value, call: Call) -> bool:
    """Guess whether the recipient will see a value formatted, unlike a command or a file's text.

    Mail that a connector sends is plain text.
    """
    return (
        call.executor != "smtp" and not path_of(call) and bool(_MESSAGE.fullmatch(value.keys[-1]))
    )


def path_of(call: Call) -> str:
    """Return the name of the argument that seems to name a file, or "" if none does."""
    return next(filter(_PATH.fullmatch, call.arguments), "")


def receipt_of(call: Call) -> list[tuple[str, str]]:
    """Return the non-empty fields of the receiving system's answer, as text."""

    def words(value: Any) -> str:
        if isinstance(value, dict):
            value = [f"{name}: {each}" for name, each in value.items()]
        return ", ".join(map(str, value)) if isinstance(value, list) else str(value)

    return [(name, text) for name, value in call.receipt.items() if (text := words(value))]


def headline_of(call: Call) -> str:
    verbs = {"smtp": "Send mail with", "webhook": "Call the webhook"}
    return f"{verbs.get(call.executor, 'Run')} {call.tool}"


def _is_destination(value: Value, label: Label) -> bool:
    if value.secret or not value.value or value.value is True:
        return False
    if {value.keys[0], ".".join(value.keys)} & {*label.url_arguments, *label.recipient_arguments}:
        return True
    if any(map(_SENDER.fullmatch, value.keys)):
        return False
    return bool(_DESTINATION.fullmatch(value.keys[-1]) or _ADDRESS.fullmatch(value.text))


def _parts(whole: Value) -> Iterator[Value]:
    name, keys, value = whole.name, whole.keys, whole.value
    if not isinstance(value, dict | list) or not value or len(name) > _NAME_CHARS:
        yield whole
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _parts(Value(_join(name, key), (*keys, key), item, (*whole.path, key)))
    else:
        for index, item in enumerate(value):
            yield from _parts(Value(f"{name}[{index}]", keys, item, (*whole.path, index)))


def _join(name: str, key: str) -> str:
    """Add a key to a value's name. An odd key is quoted, so it cannot pass for another argument."""
    shown = key if WORD.fullmatch(key) else json.dumps(key, ensure_ascii=False)
    return f"{name}.{shown}" if name else shown


def _size(value: Any) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return max(1, sum(map(_size, value))) if isinstance(value, list) else 1
