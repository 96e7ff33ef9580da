"""The row that every format is parsed into: the fields that an import uses, and their line."""

import ast
import json
import re
from collections.abc import Iterable
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple

from agents.errors import Invalid

TEXT_NAMES = "text, memory, content, data, fact or note"
# What other systems call a memory that is no longer in use.
OUT_OF_USE = (
    "(?:soft)?(?:deleted?|removed|archived|paused|retired|superseded|replaced|invalid(?:ated)?"
    "|expired|forgotten|erased|purged|trash(?:ed)?|tombstoned?|disabled|inactive|deactivated"
    "|obsolete|outdated|deprecated|retracted|revoked|rejected|discarded|hidden)"
)
_OWNERS = ("(?:end)?user", "owner", "customer", "member", "account", "person")
_OTHER_OWNERS = (
    "(?:owner|creator|external|app|auth|for)user|client|patient|employee|student|profile(?=id)"
    "|actor(?=id)|benutzer|nutzer|besitzer|utilisateur|usuario|utente|gebruiker"
)
_METADATA = ("metadata", "meta", "payload", "properties", "attributes", "filters", "flags", "extra")

_IGNORED = re.compile(r"\([^()]*\)|[\s_.:*?\ufeff-]")
_WITHIN_METADATA = re.compile(f"^(?:{'|'.join(_METADATA)})(?=.)")
_BLANK = ("", "-", "n/a", "na", "nan", "nat", "none", "null", "\\n")  # the last is SQL's \N


class Field(Enum):
    """What a heading means, as patterns for its names, best first. Other headings are ignored."""

    TEXT = ("text", "memory", "content", "data", "fact", "note")
    OBSERVED = ("observedat", "updatedat", "createdat", "updated", "created", "timestamp", "date")
    EXPIRES = ("validuntil", "expirationdate", "expiresat", "expires", "validto", "expiry(?:date)?")
    USER = (
        *(owner + end for owner in _OWNERS for end in ("ids?", "", "name", "(?:uuid|key|email)")),
        *("uid", "login", "email", "ownedby", "belongsto", "createdby", "author"),
        f"(?:{_OTHER_OWNERS})(?:id|name|email)?",
    )
    STATE = ("state", "status", "event", "lifecycle(?:state)?")
    RETIRED = (f"(?:is)?{OUT_OF_USE}(?:at|on|by|byid|date|flag)?",)  # out of use if it is set
    IN_USE = ("(?:is)?(?:active|enabled|current|latest|valid|visible)",)  # out of use if false
    METADATA = _METADATA


class Heading(NamedTuple):
    field: Field
    rank: int
    nested: bool  # it is "metadata.user_id", say
    name: str


class Row(NamedTuple):
    line: int
    fields: dict[Heading, Any]
    entry: int = 0  # its place among the rows of its line, if there are several

    def values(self, field: Field) -> list[Any]:
        """Return a field's values that are not blank, best first."""
        headings = sorted(heading for heading in self.fields if heading.field is field)
        values = (_stripped(self.fields[heading]) for heading in headings)
        return [value for value in values if value not in (None, "", [], {})]

    def first(self, field: Field) -> Any:
        return next(iter(self.values(field)), None)

    @property
    def text(self) -> Any:
        """The value under the best heading for text. If it is blank, no other stands in for it."""
        best = min((each for each in self.fields if each.field is Field.TEXT), default=None)
        return best and _stripped(self.fields[best])


class Doubt(NamedTuple):
    """Something about a line that the person who imports should check."""

    line: int
    what: str
    entry: int = 0


def squeezed(name: str) -> str:
    """Map "Created At", "createdAt" and "created_at (UTC)" alike to "createdat"."""
    return _IGNORED.sub("", name).casefold()


def is_blank(value: Any) -> bool:
    """Whether a value is one of the ways in which exports write "nothing"."""
    return str(value).casefold() in _BLANK


def heading_of(name: str) -> Heading | None:
    return _heading_of(name) if len(name) <= 64 else None


@lru_cache(maxsize=256)
def _heading_of(name: str) -> Heading | None:
    name = squeezed(name)
    for inner, nested in ((name, False), (_WITHIN_METADATA.sub("", name), True)):
        for field in Field:
            for rank, pattern in enumerate(field.value):
                if re.fullmatch(pattern, inner) and not (nested and field in _ONLY_OUTSIDE):
                    return Heading(field, rank, nested, inner)
    return None


# In metadata, a text or a date may be about anything.
_ONLY_OUTSIDE = (Field.TEXT, Field.OBSERVED, Field.METADATA)


def row_of(line: int, pairs: Iterable[tuple[str, Any]]) -> Row:
    row = Row(line, {})
    for name, value in pairs:
        if heading := heading_of(name):
            if heading in row.fields:
                raise Invalid(f"Line {line} names {name!r} twice. Remove or rename one.")
            row.fields[heading] = value
    for metadata in row.values(Field.METADATA):
        for name, value in _unpacked(line, metadata).items():
            if heading := heading_of(f"metadata.{name}"):
                row.fields.setdefault(heading, value)
    return row


def _unpacked(line: int, metadata: Any) -> dict[Any, Any]:
    """Return a row's metadata. In a cell it is written as JSON or, by pandas, as Python."""
    if isinstance(metadata, str) and (opening := re.match(r"""\{\s*(["'])""", metadata)):
        try:
            metadata = (json.loads if opening[1] == '"' else ast.literal_eval)(metadata)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise Invalid(f"Line {line}: its metadata cannot be read. Remove or mend it.") from None
    return metadata if isinstance(metadata, dict) else {}


def _stripped(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value
