"""The backup file: gzip over lines of `CHECKSUM JSON`. See docs/operators/backups.md.

Each checksum is keyed and covers the one before, so a line is known to be sound, and in its place,
before anything is done with it. Every later release must go on reading version 1.
"""

import gzip
import hmac
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from django.conf import settings
from django.utils.crypto import salted_hmac

from agents.errors import Invalid
from console.environment import fingerprint

FORMAT, VERSION = "pratique-backup", 1
_LINE_BYTES = 256 * 2**20  # far more than any row, and a bound on what a forged file can unpack to
_END = {"end": True}
_NOT_A_BACKUP = "This file is not a Pratique backup, or its beginning is damaged."
_CUT_SHORT = "The backup is cut short: its end is missing."

Line = dict[str, Any]


class Writer:
    def __init__(self, lines: gzip.GzipFile) -> None:
        self._lines, self._checksum = lines, b""

    def write(self, line: Line) -> None:
        text = json.dumps(line, separators=(",", ":")).encode()
        self._checksum = _checksum(self._checksum, text)
        self._lines.write(b"%s %s\n" % (self._checksum, text))


@contextmanager
def writing(file: IO[bytes], **header: Any) -> Iterator[Writer]:
    """Write the header and yield a writer. The last line is written only if the block succeeds."""
    with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file) as lines:
        writer = Writer(lines)
        keys = {"secret": settings.SECRET_KEY, "digest": settings.DIGEST_KEY}
        fingerprints = {name: fingerprint(key) for name, key in keys.items()}
        writer.write({"format": FORMAT, "version": VERSION, "keys": fingerprints, **header})
        yield writer
        writer.write(_END)


class Reader:
    """Verifies `header` at once, and each other line as it is iterated. Always read to the end."""

    def __init__(self, file: IO[bytes]) -> None:
        self._lines, self._checksum, self._number = gzip.GzipFile("", "rb", fileobj=file), b"", 0
        first = self._raw()
        try:
            header = json.loads(first.partition(b" ")[2])
            known, version = header["format"] == FORMAT, header["version"]
        except (ValueError, LookupError, TypeError, RecursionError):
            known = False
        if not known:
            raise Invalid(_NOT_A_BACKUP)
        if version != VERSION:
            raise Invalid(
                f"The backup's format is version {version!r}, and this release reads {VERSION}. "
                "Restore it with the release that made it, or a later one."
            )
        _check_keys(header.get("keys"))
        self.header = self._verified(first)

    def __iter__(self) -> Iterator[Line]:
        while (line := self._verified(self._raw())) != _END:
            yield line
        if self._raw():
            raise Invalid("The backup was altered: something follows its end.")

    def _raw(self) -> bytes:
        self._number += 1
        try:
            return self._lines.readline(_LINE_BYTES)
        except EOFError:
            raise Invalid(_CUT_SHORT) from None
        except (gzip.BadGzipFile, zlib.error):
            damaged = f"The backup is damaged: it cannot be unpacked at line {self._number}."
            raise Invalid(_NOT_A_BACKUP if self._number == 1 else damaged) from None

    def _verified(self, raw: bytes) -> Line:
        if not raw.endswith(b"\n"):
            raise Invalid(_CUT_SHORT)
        claimed, _, text = raw[:-1].partition(b" ")
        self._checksum = _checksum(self._checksum, text)
        if not hmac.compare_digest(claimed, self._checksum):
            raise Invalid(
                f"The backup was altered or is damaged: line {self._number} fails its checksum."
            )
        return dict(json.loads(text))


def _check_keys(made_with: object) -> None:
    if not isinstance(made_with, dict):
        raise Invalid(_NOT_A_BACKUP)
    secrets = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    if made_with.get("secret") not in [fingerprint(secret) for secret in secrets]:
        raise Invalid(
            "The backup was made under another secret. Copy the old install's `secret` file to "
            f"{settings.HOME / 'secret'}, or set PRATIQUE_SECRET_KEY to what it holds."
        )
    if made_with.get("digest") != fingerprint(settings.DIGEST_KEY):
        raise Invalid(
            "The backup was made under another digest key. Set PRATIQUE_DIGEST_KEY to the old "
            "install's, which is its first secret."
        )


def _checksum(previous: bytes, text: bytes) -> bytes:
    mac = salted_hmac("pratique.backup", previous + text, settings.DIGEST_KEY, algorithm="sha256")
    return mac.hexdigest().encode()
