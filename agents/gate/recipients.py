"""Reading addresses: the recipients in a call's arguments, and the entries of an audience."""

from email.errors import MessageError
from email.policy import default
from typing import Any

from agents.gate.addresses import is_address
from agents.gate.audience import NAME, USER
from agents.limits import AUDIENCE_MEMBERS

_LONGEST_HEADER = 10_000  # the parser is slow on long text


def parse(value: Any) -> list[str] | None:
    """Return the audience entries of all whom a value addresses, or None if that is unclear.

    The value is an address, a header such as `Ana <ana@a.test>, bo@b.test`, a user's name, or a
    list of those.
    """
    if isinstance(value, list):
        items = [parse(item) for item in value]
        return None if None in items else [each for item in items for each in item or ()]
    if not isinstance(value, str) or not value.isprintable() or len(value) > _LONGEST_HEADER:
        return None
    if is_address(value):
        return None if "*" in value else [value.lower()]
    if "@" not in value:
        return [f"{USER}:{value}"] if value.strip() else []
    try:
        header: Any = default.header_factory("to", value)
    except (MessageError, ValueError, IndexError, AttributeError, RecursionError):
        return None
    found = [each.addr_spec for each in header.addresses]
    # Every @ must be accounted for: a looser parser would send to an address in a name or comment.
    if header.defects or len(found) != value.count("@") or "=?" in value:
        return None
    return parse(found) if all(map(is_address, found)) else None


def entries_of(value: Any) -> tuple[str, ...]:
    """Check an audience as it is written, and return it in lower case."""
    expected = "a list of addresses, *@domain, names of audiences, public and user"
    if not isinstance(value, list):
        raise ValueError(expected)
    if len(value) > AUDIENCE_MEMBERS:
        raise ValueError(f"a list of at most {AUDIENCE_MEMBERS} entries")
    for each in value:
        if not isinstance(each, str) or not _is_entry(each.strip()):
            raise ValueError(f"{expected}; {each!r:.80} is none of those")
    return tuple(dict.fromkeys(each.strip().lower() for each in value))


def _is_entry(text: str) -> bool:
    local = text.partition("@")[0]
    named = text.isascii() and NAME.fullmatch(text.lower())
    return bool(named) or (is_address(text) and (local == "*" or "*" not in local))
