"""The row that every format is parsed into: the fields that an import uses, and their line."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from agents.errors import Invalid

# Each field's names, best first. Any other name in a file is ignored, `authority` included.
TEXT = ("text", "memory", "content", "data", "fact", "note")
OBSERVED = ("observed_at", "updated_at", "created_at", "updated", "created", "timestamp", "date")
EXPIRES = ("valid_until", "expiration_date", "expires_at", "expires")
USER = ("user_id", "user")
STATE = ("state",)

TEXT_NAMES = f"{', '.join(TEXT[:-1])} or {TEXT[-1]}"

_IGNORED = re.compile(r"\([^()]*\)|[\s_.:*\ufeff-]")
_NAMES = {_IGNORED.sub("", name): name for name in (*TEXT, *OBSERVED, *EXPIRES, *USER, *STATE)}


class Row(NamedTuple):
    line: int
    fields: dict[str, Any]

    def first(self, names: Iterable[str]) -> Any:
        """Return the first value that is not blank among the fields `names`."""
        for name in names:
            value = self.fields.get(name)
            if (value := value.strip() if isinstance(value, str) else value) not in (None, ""):
                return value
        return None


def known_name(heading: str) -> str | None:
    """Map a heading such as "Created At", "createdAt" or "created_at (UTC)" to "created_at"."""
    return _known_name(heading) if len(heading) <= 64 else None


@lru_cache(maxsize=256)
def _known_name(heading: str) -> str | None:
    return _NAMES.get(_IGNORED.sub("", heading).casefold())


def row_of(line: int, pairs: Iterable[tuple[str, Any]]) -> Row:
    fields: dict[str, Any] = {}
    for heading, value in pairs:
        if name := known_name(heading):
            if name in fields:
                raise Invalid(f"Line {line} names {name} twice. Remove or rename one.")
            fields[name] = value
    return Row(line, fields)
