"""Credentials in text that Pratique stores: API tokens, private keys and passwords.

Kingfisher's rules recognise the formats of several hundred services. Only its scanner is used,
which makes no request. A credential becomes dots, one for each character, so offsets still hold.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from kingfisher_sdk import Scanner

from agents import encryption
from agents.masking.spellings import DOT, overwritten
from agents.models import Source
from agents.text import digest, storable

_SHORTEST = 12  # characters, of a text that can hold a credential and what marks it as one
_UNGUESSABLE = 20  # characters
# The library reports the second half of a pair, such as AWS's secret key, as a hidden finding.
# Its other hidden findings are ids and hosts.
_SECRET_HALF = re.compile(r"secret|passphrase|security-token")
# A private key's rule takes all that lies between two markers. An attacker could put orders there
# to hide them from staff, so only its lines of base64 are masked.
_KEY_LINE = re.compile(rb"(?<!\\)(?:[A-Za-z0-9+/]{16,}+=*|[A-Za-z0-9+/]++=+)")
# What the library leaves out: Pratique's own keys, and a .env file's values of no known format.
_OWN_KEY = re.compile(r"pq_[0-9a-f]{64}")
_SETTING = re.compile(
    r"""(?:PASSWORD|PASSWD|_PASS|SECRET|TOKEN|(?:API|APP|ACCESS|SECRET|PRIVATE|ENCRYPTION)_?KEY)
    (?:_ID|_BASE)?
    (?: = (?:\\?["'])?
      # In YAML, JSON or code, where most such values are not secret, it must have a digit.
      | (?: (?:\\?")? :\ ? (?:\\?["'])? | \ =\ \\?["'] ) (?=[^\s"'\\]{0,200}\d) )
    # So that no command is hidden, it ends at a shell's operator if a path or a word may follow.
    ( [^\s"'`\\/;|<>]{8,200}+ (?=[\r\n"'\\]|\Z) | [^\s"'`\\;|&<>]{8,200}+ )""",
    re.VERBOSE,
)
_NO_SECRET = re.compile(
    r"""^(?:[$<{%*]|\.{0,2}/\w+/|[A-Za-z_.]++[(\[])   # a variable, a path, or code
    | ^[A-Za-z]*+ (?: (?:[_.]++[A-Za-z]++)++ [,)]* | [,)]++ ) $   # a name in code
    | (?:[-_.+,][A-Za-z]{2,}+){5}                     # a sentence
    | \$(?:[({]|IFS) | :// | @[\w-]++\.[a-z]{2}       # a command or address, which staff must see
    | your | YOUR | example | xxxx | change.?me       # a placeholder
    """,
    re.VERBOSE,
)


@cache
def scanner() -> Scanner:
    """Return the scanner. Compiling its rules takes seconds, unless the library has them cached."""
    return Scanner(base64=False)


def find(text: str) -> dict[int, str]:
    """Return each credential in a text, by its offset. None overlap."""
    if len(text) < _SHORTEST:
        return {}
    text = storable(text)
    spans = [*_known_formats(text), *(each.span() for each in _OWN_KEY.finditer(text))]
    spans += [each.span(1) for each in _SETTING.finditer(text) if not _NO_SECRET.search(each[1])]
    found, at = {}, 0
    for start, end in sorted(spans):
        if end > at and (credential := text[max(start, at) : end]).strip(DOT):
            found[max(start, at)], at = credential, end
    return found


def masked(value: Any) -> Any:
    """Return a text or a JSON value with its credentials masked."""
    if isinstance(value, dict):
        return {name: masked(item) for name, item in value.items()}
    if isinstance(value, list):
        return [masked(item) for item in value]
    return _dotted(value, find(value)) if isinstance(value, str) else value


def mask(source: Source) -> dict[int, str]:
    """Mask a source's text and URI, and return what its text lost. The caller saves the source.

    It keeps the digest of the text as reported, by which a quarantine knows the same text again,
    unless that digest would confirm a guess at a short password.
    """
    source.uri, found = masked(source.uri), find(source.text)
    whole = bool(found) and source.has_plain_digest
    source.masked = whole and max(map(len, found.values())) >= _UNGUESSABLE
    source.text = _dotted(source.text, found)
    if whole and not source.masked:
        source.digest = digest(source.text)
    return found


def seal(source: Source, found: dict[int, str]) -> None:
    """Keep a source's credentials, encrypted, if its agent can get the text only from Pratique."""
    by_worker = source.call and source.call.executor != "harness"
    if found and (by_worker or source.kind == Source.Kind.READER_ANSWER):
        source.sealed = encryption.encrypt(json.dumps([*found.items()]), owner=source.id)


def unsealed(source: Source) -> list[tuple[int, str]]:
    """Return the offset and text of each credential that `seal` kept, while it is still kept."""
    text = source.sealed and encryption.decrypt(source.sealed, owner=source.id)
    return [(at, each) for at, each in json.loads(text or "[]")]


def _dotted(text: str, found: dict[int, str]) -> str:
    return overwritten(text, {at: DOT * len(each) for at, each in found.items()})


def _known_formats(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end, in characters, of what the library finds."""
    data = b"\n" + text.encode()  # or it would drop a byte order mark, and count from after it
    findings = scanner().scan(data)
    if not any(each.visible for each in findings):
        return
    secret = bytearray(len(data))
    for each in findings:
        if each.visible or _SECRET_HALF.search(each.rule_id):
            span = start, end = each.location["start_offset"], each.location["end_offset"]
            is_key = data.find(b" ", start, end) >= 0
            parts = (line.span() for line in _KEY_LINE.finditer(data, *span)) if is_key else [span]
            for start, end in parts:
                secret[start:end] = b"\1" * (end - start)
    done, characters = 1, 0
    for stretch in re.finditer(b"\1+", secret):
        start = characters + len(data[done : stretch.start()].decode(errors="ignore"))
        characters = start + len(data[stretch.start() : stretch.end()].decode(errors="replace"))
        done = stretch.end()
        yield start, characters
