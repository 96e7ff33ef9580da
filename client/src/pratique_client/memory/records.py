"""What memory answers with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeVar

from pratique_client.errors import Unavailable
from pratique_client.models import parse

T = TypeVar("T")
Kind = Literal["observation", "preference", "outcome", "summary", "procedure"]
Authority = Literal["none", "external", "system", "user", "admin"]
Scope = str | Mapping[str, str]  # "project:cedar/team:ops", or {"project": "cedar", "team": "ops"}
Facts = Mapping[str, str | int | bool] | Sequence[str]  # a phrase stands for its being true


@dataclass(frozen=True)
class Stored:
    """A record without its text, which only recall gives."""

    id: str
    kind: Kind
    state: str
    authority: Authority
    version: int
    awaits: Literal["user", "reviewer", "admin"] | None = None
    dispute: str | None = None


@dataclass(frozen=True)
class Admission:
    """What came of a proposal. `reason` is fit to show the model."""

    decision: Literal["admitted", "repaired", "held", "refused"]
    rule: str
    reason: str
    record: Stored | None = None

    @property
    def admitted(self) -> bool:
        """As proposed or repaired. A held record is not."""
        return self.decision in ("admitted", "repaired")


@dataclass(frozen=True)
class Claim:
    """One statement of a summary. The service assigns `authority` and `caveats`."""

    text: str
    parents: Sequence[str]
    authority: Authority = "none"
    caveats: Sequence[str] = ()


@dataclass(frozen=True)
class Preference:
    subject: str
    attribute: str
    value: str
    scope: str
    conditions: Mapping[str, str | int | bool]
    valid_from: datetime | None
    valid_until: datetime | None


@dataclass(frozen=True)
class Confirmation(Preference):
    """A held preference, to put to the user. `replaces` holds the values now in use."""

    id: str
    replaces: Sequence[str]


@dataclass(frozen=True)
class Attribution:
    id: str
    uri: str
    digest: str


@dataclass(frozen=True)
class Record:
    """`untrusted` says that recalling it tainted the run. `witnesses` counts its root sources."""

    id: str
    kind: Kind
    text: str
    authority: Authority
    untrusted: bool
    version: int
    observed_at: datetime
    namespace: str | None = None
    source: Attribution | None = None
    preference: Preference | None = None
    claims: Sequence[Claim] = ()
    caveats: Sequence[str] = ()
    disputes: Sequence[str] = ()
    detail: str = ""
    imported: bool = False
    witnesses: int = 0
    roots: Sequence[str] = ()


@dataclass(frozen=True)
class Withheld:
    id: str
    reason: str


@dataclass(frozen=True)
class Recall:
    """`problem` says why memory could not be read. Without one, no records means none matched."""

    records: Sequence[Record] = ()
    withheld: Sequence[Withheld] = ()
    problem: str | None = None


@dataclass(frozen=True)
class Seen:
    """A message or an output, as an earlier run was given it."""

    id: str
    kind: str
    uri: str
    text: str
    untrusted: bool


@dataclass(frozen=True)
class Material(Recall):
    """What a quarantine has left of a context. `sources` are in the order that they were seen."""

    sources: Sequence[Seen] = ()


@dataclass(frozen=True)
class Snapshot:
    """One that is not `valid` cannot be restored, and shows no name."""

    id: str
    run: str
    name: str | None
    valid: bool
    tainted: bool
    created_at: datetime


@dataclass(frozen=True)
class Attribute:
    """What a preference may be about. With no `values`, any value will do."""

    name: str
    risk: Literal["low", "confirm", "permission"]
    values: Sequence[str] = ()


Named = str | Record | Stored | Confirmation  # a record, or its id

_PARTS: dict[type, dict[str, type]] = {
    Admission: {"record": Stored},
    Record: {"source": Attribution, "preference": Preference, "claims": Claim},
    Recall: {"records": Record, "withheld": Withheld},
    Material: {"records": Record, "withheld": Withheld, "sources": Seen},
}
_INSTANTS = ("observed_at", "valid_from", "valid_until", "created_at")


def id_of(record: Named) -> str:
    return record if isinstance(record, str) else record.id


def ids_of(records: Named | Sequence[Named]) -> list[str]:
    return [id_of(records)] if isinstance(records, Named) else [id_of(each) for each in records]


def read(shape: type[T], body: Any) -> T:
    """As `parse`, for a shape that holds others and instants."""
    try:
        values = {**body, **{name: _instant(body[name]) for name in _INSTANTS if body.get(name)}}
    except (AttributeError, TypeError, ValueError) as error:
        raise Unavailable(f"Pratique's answer is no {shape.__name__}.") from error
    for name, part in _PARTS.get(shape, {}).items():
        if isinstance(given := body.get(name), list):
            values[name] = [read(part, each) for each in given]
        elif given is not None:
            values[name] = read(part, given)
    return parse(shape, values)


def _instant(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))  # Python 3.10 does not know Z
