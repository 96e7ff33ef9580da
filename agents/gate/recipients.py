"""Reading addresses: the recipients in a call's arguments, and the entries of an audience."""

import re
import unicodedata
from email.errors import MessageError, ObsoleteHeaderDefect
from email.policy import default
from email.utils import getaddresses
from typing import Any

from agents.gate.addresses import is_address
from agents.gate.audience import NAME, USER, is_mailbox
from agents.limits import AUDIENCE_MEMBERS, RECIPIENT_CHARS, USER_CHARS

_SEPARATORS = re.compile(r'[\s<>"(),;:]+')


def parse(value: Any) -> list[str] | None:
    """Return the audience entries of all whom a value addresses, or None if that is unclear.

    The value is an address, a header such as `Ana <ana@a.test>, bo@b.test`, a user's name, or a
    list of those.
    """
    if isinstance(value, list):
        items = [parse(item) for item in value]
        return None if None in items else [each for item in items for each in item or ()]
    if not isinstance(value, str) or not value.isprintable() or len(value) > RECIPIENT_CHARS:
        return None
    if is_mailbox(value):
        return [value.lower()]
    if "@" not in value:
        return [f"{USER}:{value}"] if value.strip() else []
    return _in_header(value)


def _in_header(text: str) -> list[str] | None:
    """Return a header's addresses, if no mail program could find any other in it."""
    try:
        header: Any = default.header_factory("to", text)
        older_reading = [address for _, address in getaddresses([text]) if address]
    except (MessageError, ValueError, LookupError, AttributeError, TypeError, RecursionError):
        return None
    found = [each.addr_spec for each in header.addresses]
    # An obsolete form, such as the full stop in `J. Doe`, is harmless if both parsers agree.
    if not all(isinstance(each, ObsoleteHeaderDefect) for each in header.defects):
        return None
    if found != older_reading or not all(map(is_mailbox, found)):
        return None
    # A looser parser would send to an address in a name, a comment or an encoded word.
    words = _SEPARATORS.split(unicodedata.normalize("NFKC", f"{text} {header}").lower())
    found = [each.lower() for each in found]
    return found if {word for word in words if "@" in word} == set(found) else None


def entries_of(value: Any) -> tuple[str, ...]:
    """Check an audience as it is written, and return it in lower case, but for users' names."""
    expected = "a list of addresses, *@domain, user:NAME, names of audiences, public and user"
    if not isinstance(value, list):
        raise ValueError(expected)
    if len(value) > AUDIENCE_MEMBERS:
        raise ValueError(f"a list of at most {AUDIENCE_MEMBERS} entries")
    entries = [_entry(each.strip()) if isinstance(each, str) else "" for each in value]
    if "" in entries:
        raise ValueError(f"{expected}; {value[entries.index('')]!r:.80} is none of those")
    return tuple(dict.fromkeys(entries))


def _entry(text: str) -> str:
    """Return an entry in its one spelling, or nothing if it is malformed."""
    if text.startswith(f"{USER}:"):
        name = text.removeprefix(f"{USER}:")
        return text if 0 < len(name) <= USER_CHARS and name.isprintable() else ""
    named = text.isascii() and NAME.fullmatch(text.lower())
    domain = text.startswith("*@") and is_address(text)
    return text.lower() if named or domain or is_mailbox(text) else ""
