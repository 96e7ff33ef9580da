"""Where a shell command runs, which decides whose git config it obeys."""

import os
import re
from collections.abc import Iterator

from pratique_client.models import Json

_CD = re.compile(r"""\s*cd +(?:([\w./][\w./@+-]*)|"([\w./][^"$`\\!]*)"|'([\w./][^']*)') *&& *""")
_BACKGROUND = re.compile(r"(?<![&>])&(?!&)")  # what follows it runs in the first folder


def located(arguments: Json, cwd: str) -> Json:
    """Return a shell tool's arguments with `cwd`, into which a leading `cd FOLDER &&` is moved."""
    command = arguments.get("command")
    if isinstance(command, str) and (cd := _CD.match(command)) and not _BACKGROUND.search(command):
        named = os.path.join(cwd, cd[1] or cd[2] or cd[3])  # noqa: PTH118 - pathlib is slow to import
        folder = os.path.realpath(named)
        # Shells differ on where `..` leads after a link.
        if folder == os.path.realpath(os.path.normpath(named)) and os.access(f"{folder}/", os.X_OK):
            return arguments | {"command": command[cd.end() :], "cwd": folder}
    return arguments | {"cwd": os.path.realpath(cwd)}


def upwards(path: str) -> Iterator[str]:
    """Yield an absolute path, and then each folder that holds it."""
    yield path
    while (above := os.path.dirname(path)) != path:  # noqa: PTH120 - as above
        yield (path := above)


def is_repository(folder: str) -> bool:
    """Return whether git may take the folder for a repository. A bare one has no `.git`."""
    return any(os.path.lexists(f"{folder}/{name}") for name in (".git", "HEAD"))
