"""What an admin says about a tool."""

import difflib
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

from agents.errors import Invalid
from agents.limits import NAME_CHARS

NAME = re.compile(rf"[A-Za-z0-9_][A-Za-z0-9_.:-]{{0,{NAME_CHARS - 1}}}")
NAME_RULE = f"up to {NAME_CHARS} letters, digits and _ . : -"
HOST = re.compile(r"(\*\.(?=.*\.))?[a-z0-9-]+(\.[a-z0-9-]+)*(:[0-9]{1,5})?", re.I | re.A)
DAY = 24 * 3600


class LabelError(Invalid):
    code = "invalid_label"

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name}: {problem}")
        self.field = name
        self.problem = problem


@dataclass(frozen=True)
class Label:
    """The defaults are the label of an unlabelled tool: a private, high-risk source."""

    source: bool = True
    sink_risk: Literal["low", "high"] = "high"
    # argument -> {"inside": folder} or {"one_of": values}. Low risk only if every one holds.
    low_risk_when: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    when_tainted: Literal["review", "block"] = "review"
    always_review: bool = False
    open_arguments: tuple[str, ...] = ()  # those that a plan need not pin or bound
    sibling: str = ""
    private: bool = True
    url_arguments: tuple[str, ...] = ()
    fetch_allowlist: tuple[str, ...] = ()
    search: bool = False
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    per: Literal["tenant", "user"] = "tenant"  # whether each user has those stores to themselves
    store_key: str = ""  # the argument that picks one item of those stores
    approvals: int = 1
    deadline_seconds: int = DAY  # for reviewers to decide
    approval_seconds: int = DAY  # for an approval to be used
    timeout_seconds: int = 900  # for a dispatched call's result, after which it is `unknown`
    secret_arguments: tuple[str, ...] = ()
    executor: Literal["harness", "smtp", "webhook"] = "harness"
    connector: str = ""

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Check fields as they come from TOML, JSON or a form. Those left out keep the default."""
        values = {}
        for name, value in given.items():
            if name not in _READERS:
                close = difflib.get_close_matches(name.lower(), _READERS, n=1)
                hint = f" Did you mean {close[0]}?" if close else ""
                raise LabelError(name, f"no such field.{hint}")
            try:
                values[name] = _READERS[name](value)
            except ValueError as error:
                raise LabelError(name, f"must be {error}, not {value!r:.80}.") from None
        label = cls(**values)
        if label.executor != "harness" and not label.connector:
            raise LabelError("connector", f"must be named when the executor is {label.executor}.")
        if label.executor == "harness" and label.connector:
            raise LabelError("connector", 'needs the executor "smtp" or "webhook".')
        if label.low_risk_when and label.sink_risk == "low":
            raise LabelError("low_risk_when", 'has no effect unless sink_risk is "high".')
        if label.per == "user" and not (label.reads or label.writes):
            raise LabelError("per", "has no effect unless the tool reads or writes a store.")
        if label.store_key and not (label.reads or label.writes):
            raise LabelError("store_key", "has no effect unless the tool reads or writes a store.")
        return label

    def as_fields(self) -> dict[str, Any]:
        """The inverse of `parse`: `source`, `sink_risk`, and whatever else is not the default."""
        values = ((each.name, getattr(self, each.name)) for each in fields(self))
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in values
            if name in ("source", "sink_risk") or value != getattr(UNLABELLED, name)
        }

    def distrusted(self) -> Self:
        """The stricter of this label and "unlabelled", field by field."""
        return replace(
            self,
            source=True,
            sink_risk="high",
            low_risk_when={},
            open_arguments=(),
            private=True,
            search=False,
            fetch_allowlist=(),
            store_key="",
        )


UNLABELLED = Label()


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def _one_of(*options: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if not isinstance(value, str) or value.lower() not in options:
            raise ValueError(" or ".join(f'"{option}"' for option in options))
        return value.lower()

    return read


def _up_to(most: int) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        if type(value) is not int or not 1 <= value <= most:
            raise ValueError(f"a whole number from 1 to {most}")
        return value

    return read


def _name(value: Any) -> str:
    if not isinstance(value, str) or (value and not NAME.fullmatch(value)):
        raise ValueError(f"a name of {NAME_RULE}")
    return value


def _all_match(value: Any, pattern: re.Pattern[str]) -> bool:
    return isinstance(value, list) and all(
        isinstance(item, str) and pattern.fullmatch(item) for item in value
    )


def _names(value: Any) -> tuple[str, ...]:
    if not _all_match(value, NAME):
        raise ValueError(f"a list of names, each of {NAME_RULE}")
    return tuple(dict.fromkeys(value))


def _hosts(value: Any) -> tuple[str, ...]:
    if not _all_match(value, HOST):
        raise ValueError('a list of ASCII hosts, such as ["example.com", "*.example.org:8443"]')
    return tuple(dict.fromkeys(host.lower() for host in value))


def _condition(value: Any) -> dict[str, Any]:
    match value:
        case {"inside": str(folder), **rest} if not rest and folder.isprintable():
            folder = posixpath.normpath(folder)
            if folder.strip("/.") and ".." not in folder.split("/"):
                return {"inside": folder}
        case {"one_of": [_, *_] as options, **rest} if not rest:
            if all(isinstance(o, int) or (isinstance(o, str) and o.isprintable()) for o in options):
                return {"one_of": list(options)}
    raise ValueError(_CONDITIONS)


def _conditions(value: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(value, dict) or not _all_match(list(value), NAME):
        raise ValueError(_CONDITIONS)
    return {argument: _condition(condition) for argument, condition in value.items()}


_CONDITIONS = 'a table like { path = { inside = "/scratch" }, method = { one_of = ["GET"] } }'
_READERS: dict[str, Callable[[Any], Any]] = {
    "source": _flag,
    "sink_risk": _one_of("low", "high"),
    "low_risk_when": _conditions,
    "when_tainted": _one_of("review", "block"),
    "always_review": _flag,
    "open_arguments": _names,
    "sibling": _name,
    "private": _flag,
    "url_arguments": _names,
    "fetch_allowlist": _hosts,
    "search": _flag,
    "reads": _names,
    "writes": _names,
    "per": _one_of("tenant", "user"),
    "store_key": _name,
    "approvals": _up_to(10),
    "deadline_seconds": _up_to(30 * DAY),
    "approval_seconds": _up_to(30 * DAY),
    "timeout_seconds": _up_to(DAY),
    "secret_arguments": _names,
    "executor": _one_of("harness", "smtp", "webhook"),
    "connector": _name,
}
