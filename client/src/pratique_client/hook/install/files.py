"""A settings file that is changed in memory, then replaced in one step."""

import os
import tempfile
from pathlib import Path

from pratique_client.errors import PratiqueError

Keys = tuple[str | int, ...]  # the way to a value, from the top of a file
MAX_BYTES = 1_000_000


def dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))


class SettingsError(PratiqueError):
    """The hook cannot be installed, and no file was changed."""


class Draft:
    """A file's `text`, which is empty if there is no file. A `private` one is its owner's alone."""

    def __init__(self, path: Path, *, private: bool = False) -> None:
        self.path, self._private = path, private
        self._target = Path(os.path.realpath(path))  # a symbolic link stays one
        self._saved = self._read()
        if len(self._saved) > MAX_BYTES:
            raise self.error(f"it is larger than {MAX_BYTES:,} bytes")
        try:
            self.text = self._saved.decode("utf-8-sig")  # a host may fail on a byte order mark
        except UnicodeDecodeError as error:
            raise self.error(f"it is not UTF-8 (see byte {error.start})") from None
        self.newline = "\r\n" if "\r\n" in self.text else "\n"

    def error(self, cause: str) -> SettingsError:
        return SettingsError(f"{self.path}: {cause}. Nothing was changed.")

    def save(self) -> bool:
        """Write the text, with the file's mode and owner. Returns whether it had changed."""
        if (data := self.text.encode()) == self._saved:
            return False
        self._target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._target.parent) as folder:
            new = Path(folder, self._target.name)
            with new.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if self._private:
                new.chmod(0o600)
            elif self._target.exists():
                old = self._target.stat()
                os.chown(new, old.st_uid, old.st_gid)
                new.chmod(old.st_mode)
            if self._read() != self._saved:
                raise SettingsError(f"{self.path} has just been changed. Run the command again.")
            new.replace(self._target)
        return True

    def _read(self) -> bytes:
        try:
            with self._target.open("rb") as file:
                return file.read(MAX_BYTES + 1)
        except FileNotFoundError:
            return b""
