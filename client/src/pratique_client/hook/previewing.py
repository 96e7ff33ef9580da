"""The previews that the shipped packs name. A hook cannot call a tool, so it looks for itself."""

import hashlib
import os

from pratique_client.hook.events import strings
from pratique_client.models import Json

SHOWN_BYTES = 100_000
_GIT_DIFF = (  # with nothing by which a repository's config could start a program
    *("git", "-c", "core.fsmonitor=false", "-c", "safe.bareRepository=explicit"),
    *("diff", "--cached", "--no-ext-diff", "--no-textconv", "--no-color"),
)


class Previewer:
    """Runs previews. `digest` is that of the last one, as a claim gives it."""

    def __init__(self, host: str) -> None:
        self.host, self.digest = host, ""

    def __call__(self, tool: str, arguments: Json) -> str:
        self.digest = "absent"
        text = _look(self.host, tool, arguments)
        self.digest = hashlib.sha256(text.encode()).hexdigest()
        return text


def _look(host: str, tool: str, arguments: Json) -> str:
    """Return what the tool would show. Raises `FileNotFoundError` if nothing is there yet."""
    server, _, name = tool.rpartition("__")
    paths = list(strings(arguments))
    if not (paths and all(map(os.path.isabs, paths))):
        raise ValueError("A hook previews only absolute paths.")
    if name == "git_diff_staged":
        return _shown(_staged(arguments["repo_path"]))
    if server != host and name != "read_text_file":
        raise ValueError(f"A hook cannot run {tool}.")
    if not (found := list(filter(os.path.exists, paths))):
        raise FileNotFoundError
    if len(paths) == 1:
        return _shown(_bytes_of(paths[0]))
    return _shown(b"\n".join(b"==> %b <==\n%b" % (os.fsencode(p), _bytes_of(p)) for p in found))


def _bytes_of(path: str) -> bytes:
    if not os.path.isfile(path):  # noqa: PTH113 - pathlib is slow to import
        return b"[A folder or a device.]"
    with open(path, "rb") as file:  # noqa: PTH123 - as above
        return file.read()


def _staged(repository: str) -> bytes:
    import subprocess  # only here, as it would slow every other call

    done = subprocess.run(_GIT_DIFF, cwd=repository, capture_output=True, check=True)  # noqa: S603 - fixed words
    return done.stdout


def _shown(data: bytes) -> str:
    """Return the data as text. If that leaves any out, a digest makes it change with the data."""
    text = data[:SHOWN_BYTES].decode(errors="replace")
    if text.encode() == data:
        return text
    return f"{text}\n[Of {len(data):,} bytes, with SHA-256 {hashlib.sha256(data).hexdigest()}]"
