"""The test `inside`: whether a path lies in a folder. It cannot see symbolic links."""

import posixpath
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from agents.gate.outcomes import Outcome, folded

Names = list[str]  # the parts of a path; an absolute path's first is ""

# A tool may expand a glob, and Windows a short name such as GIT~1, to any other name.
_EXPANDS = re.compile(r"[*?\[{]|~[0-9]")
# The name of a web framework's route, such as [id] or [...slug].tsx.
_ROUTE = re.compile(r"\[\[?(?:\.\.\.)?\w+(?:-[a-z]\w+)*\]\]?(?:\.\w+)*")


def is_folder(path: Any) -> bool:
    """Return whether a condition may name this path. It may not name the root."""
    readable = isinstance(path, str) and path.isprintable()
    return readable and path.strip("/.") != "" and not _climbs(path)


def inside(folders: Sequence[str], exceptions: Sequence[str], path: Any) -> Outcome:
    if not _is_plain(path):
        return Outcome.UNREADABLE
    path, folders = posixpath.normpath(path), [posixpath.normpath(each) for each in folders]
    if holding := [each for each in folders if path.startswith(each + "/")]:
        return _unless_excepted(path, exceptions, depth=min(len(_names(each)) for each in holding))
    # Only absolute paths can be told apart, and acting on a folder acts on all that it holds.
    if _EXPANDS.search(path) or not all(each.startswith("/") for each in (path, *folders)):
        return Outcome.UNREADABLE
    names = _blind_names(path)
    return Outcome.missed(nearly=any(_overlap(names, _blind_names(each)) for each in folders))


def _unless_excepted(path: str, exceptions: Sequence[str], *, depth: int) -> Outcome:
    """Return the outcome for a path in a folder of `depth` names."""
    if not exceptions:
        return Outcome.HOLDS
    if any(_EXPANDS.search(name) and not _ROUTE.fullmatch(name) for name in _names(path)[depth:]):
        return Outcome.UNREADABLE
    # "!.gitignore" spares a file of just that name, though not the folders that hold it.
    folder, name = posixpath.split(path)
    path = f"{folder}/_" if f"!{name}" in exceptions else path
    globs = [each for each in exceptions if not each.startswith("!")]
    if any(_is_excepted(path, each, depth, _names, partly=False) for each in globs):
        return Outcome.FAILS
    nearly = any(_is_excepted(path, each, depth, _blind_names, partly=True) for each in globs)
    return Outcome.UNREADABLE if nearly else Outcome.HOLDS


def _is_excepted(
    path: str, exception: str, depth: int, split: Callable[[str], Names], *, partly: bool
) -> bool:
    """With `partly`, a folder that holds the exception counts too, as `.git` holds `.git/hooks`."""
    names, globs = split(path), split(exception)
    starts = [0] if exception.startswith("/") else range(max(depth - len(globs) + 1, 0), len(names))
    runs = (names[start : start + len(globs)] for start in starts)
    matches = _may_match if partly else fnmatchcase
    return any((partly or len(run) == len(globs)) and all(map(matches, run, globs)) for run in runs)


def _may_match(name: str, glob: str) -> bool:
    """Return whether the name matches, or would if a tool took a route's name for a glob."""
    return fnmatchcase(name, glob) or bool(_ROUTE.fullmatch(name) and fnmatchcase(glob, name))


def _overlap(one: Names, other: Names) -> bool:
    return one[: len(other)] == other[: len(one)]


def _names(path: str) -> Names:
    first, *rest = posixpath.normpath(path).split("/")
    return [first, *filter(None, rest)]


def _blind_names(path: str) -> Names:
    """Return the names as the laxest file system reads them: ".GIT. " and ".git:x" are ".git"."""
    return [name.partition(":")[0].rstrip(".") for name in _names(folded(path))]


def _is_plain(path: Any) -> bool:
    # A tool may undo escapes, expand variables or take a backslash for a separator, and ".."
    # after a symbolic link leaves the folder however the path reads.
    if not isinstance(path, str) or not path.isprintable():
        return False
    return not any(character in path for character in "\\%$`") and not _climbs(folded(path))


def _climbs(path: str) -> bool:
    return ".." in path.split("/")
