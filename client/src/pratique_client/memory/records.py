"""The values that the memory API returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeVar

from pratique_client._transport.session import parse
from pratique_client.errors import Unavailable
from pratique_client.models import Json, id_of

T = TypeVar("T")
Kind = Literal["observation", "preference", "outcome", "summary", "procedure"]
Authority = Literal["none", "external", "system", "user", "admin"]
Change = Literal["store", "forget"]  # what a user is asked to agree to
Scope = str | Mapping[str, str]  # "project:cedar/team:ops", or {"project": "cedar", "team": "ops"}
Facts = Mapping[str, str | int | bool] | Sequence[str]  # each phrase in a list is true


@dataclass(frozen=True)
class Stored:
    """A stored record's id and state. Only a recall returns its text."""

    id: str
    kind: Kind
    state: str
    authority: Authority
    version: int
    awaits: Literal["user", "reviewer", "admin"] | None = None
    dispute: str | None = None


@dataclass(frozen=True)
class Admission:
    """The decision on a proposed memory. `reason` is safe to show the model.

    For a personal fact, `nearest` has the ids of the user's current facts that it may replace.
    """

    decision: Literal["admitted", "repaired", "held", "refused"]
    rule: str
    reason: str
    record: Stored | None = None
    nearest: Sequence[str] = ()

    @property
    def admitted(self) -> bool:
        """Whether the record is in use, as proposed or repaired. False for a held record."""
        return self.decision in ("admitted", "repaired")


@dataclass(frozen=True)
class Forgetting:
    """The decision on a request to forget a record. If `held`, it waits to be confirmed."""

    decision: Literal["forgotten", "held", "refused"]
    rule: str
    reason: str


@dataclass(frozen=True)
class Memory:
    """Something that is kept about a user, to show to that user.

    With a `change`, it waits for their answer, and `replaces` lists the texts now in use.
    """

    id: str
    kind: Kind
    text: str
    authority: Authority
    state: str
    untrusted: bool
    observed_at: datetime
    about: str = ""
    change: Change | None = None
    replaces: Sequence[str] = ()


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
    """A question for the user: whether to store `text`, or to forget it.

    `replaces` lists the values or texts now in use. Unless it is a preference, its `attribute` is
    "memory" and its `value` is the text.
    """

    id: str
    replaces: Sequence[str]
    kind: Kind = "preference"
    text: str = ""
    change: Change | None = None


@dataclass(frozen=True)
class Attribution:
    id: str
    uri: str
    digest: str


@dataclass(frozen=True)
class Record:
    """A recalled memory. If `untrusted`, it tainted the run. `witnesses` counts root sources."""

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
    """The result of a recall. If memory could not be read, `problem` says why."""

    records: Sequence[Record] = ()
    withheld: Sequence[Withheld] = ()
    problem: str | None = None
    untrusted: int = 0  # how many matches `trusted_only` kept back


@dataclass(frozen=True)
class Seen:
    """A message or a tool's output that an earlier run saw."""

    id: str
    kind: str
    uri: str
    text: str
    untrusted: bool


@dataclass(frozen=True)
class Material(Recall):
    """The part of a context that is still usable after a quarantine. `sources` are in order."""

    sources: Sequence[Seen] = ()


@dataclass(frozen=True)
class Snapshot:
    """A saved state of a task. If it is not `valid`, it has no name and cannot be restored."""

    id: str
    run: str
    name: str | None
    valid: bool
    tainted: bool
    created_at: datetime


@dataclass(frozen=True)
class Attribute:
    """A topic that a preference may be about. Empty `values` means that any value is allowed."""

    name: str
    risk: Literal["low", "confirm", "permission"]
    values: Sequence[str] = ()


RecordRef = str | Record | Stored | Confirmation | Memory  # a record, or its id

_NESTED: dict[type, dict[str, type]] = {
    Admission: {"record": Stored},
    Record: {"source": Attribution, "preference": Preference, "claims": Claim},
    Recall: {"records": Record, "withheld": Withheld},
    Material: {"records": Record, "withheld": Withheld, "sources": Seen},
}
_TIMES = ("observed_at", "valid_from", "valid_until", "created_at")


def ids_of(records: RecordRef | Sequence[RecordRef]) -> list[str]:
    return [id_of(records)] if isinstance(records, RecordRef) else [id_of(each) for each in records]


def change_shown(record: RecordRef, change: Change | None) -> Json:
    """Return the field that ties a user's answer to the question that they were shown."""
    change = change or (record.change if isinstance(record, Confirmation | Memory) else None)
    return {"change": change} if change else {}


def read(shape: type[T], body: Any) -> T:
    """Like `parse`, for a dataclass that holds other dataclasses or timestamps."""
    try:
        values = {**body, **{name: _datetime(body[name]) for name in _TIMES if body.get(name)}}
    except (AttributeError, TypeError, ValueError) as error:
        raise Unavailable(f"Pratique's answer is no {shape.__name__}.") from error
    for name, part in _NESTED.get(shape, {}).items():
        if isinstance(given := body.get(name), list):
            values[name] = [read(part, each) for each in given]
        elif given is not None:
            values[name] = read(part, given)
    return parse(shape, values)


def _datetime(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))  # Python 3.10 does not know Z
