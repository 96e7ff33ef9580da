"""The file of the hook's settings, and keeping calls away from it.

To look for the keys in a result is not enough, as `cut` or a search can read one piece by piece.
"""

import glob
import os
import re
import shlex
from contextlib import suppress
from fnmatch import fnmatch

from pratique_client.hook.commands import upwards
from pratique_client.hook.events import ToolUse, strings

PATH_CHARS, OPTION_CHARS = 4096, 30
_SEARCH_TOOL = re.compile(r"__(Grep|grep_search|read_many_files)$")
_SEARCH_COMMAND = re.compile(r"\brg\b|\bgrep\b[^|]* -(\w*[rRd\d]|-rec|-d|-no-i|-unt)")
_PROCESS = re.compile(r"/proc/(self|thread-self|\d+)/")  # has other ways to files, and to variables


def read(path: str) -> dict[str, str]:
    """Return a file's settings. None comes from the environment, which a project can set."""
    with open(os.path.expanduser(path), encoding="utf-8-sig") as file:  # noqa: PTH111, PTH123 - pathlib is slow to import
        lines = [line.strip().removeprefix("export ").partition("=") for line in file]
    return {name.strip(): value.strip().strip("'\"") for name, _, value in lines}


def is_reached(path: str, use: ToolUse, workspace: str) -> bool:
    """Return whether the call names the file, or searches through a folder that holds it."""
    file, cwd = os.path.realpath(os.path.expanduser(path)), workspace  # noqa: PTH111 - as above
    if use.is_command:
        cwd, names = use.arguments["cwd"], _words(str(use.arguments.get("command")))
        searches = reads_cwd = bool(_SEARCH_COMMAND.search(" ".join(names)))
        searches |= "diff" in names
    else:
        names = list(strings({k: v for k, v in use.arguments.items() if k not in use.file_texts}))
        searches = bool(_SEARCH_TOOL.search(use.tool))
        reads_cwd = searches and not {"path", "dir_path"} & use.arguments.keys()
    names = [name for name in names if len(name) < PATH_CHARS] + [cwd] * reads_cwd
    # An option may end in a file's name, as `-f.env` does.
    values = [name[at:] for name in names if name.startswith("-") for at in range(OPTION_CHARS)]
    return _leads_to([file], values, cwd) or _leads_to(
        list(upwards(file)) if searches else [file], names, cwd
    )


def _leads_to(targets: list[str], names: list[str], cwd: str) -> bool:
    """Return whether any name, as it stands or as a glob, is a path of any target."""
    identities = set(map(_identity, targets))
    for name in filter(None, names):
        path = os.path.join(glob.escape(cwd), os.path.expanduser(name)).replace("[^", "[!")  # noqa: PTH111, PTH118 - as above
        plain = os.path.normpath(path)
        # zsh's ** goes to any depth, and to expand it could take minutes.
        if _PROCESS.match(plain) or (
            "**" in name and fnmatch(targets[0], plain.replace("**/", "*"))
        ):
            return True
        with suppress(ValueError):  # it holds a null
            found = [os.path.join(cwd, name), *glob.iglob(path)]  # noqa: PTH118, PTH207 - as above
            if identities & set(map(_identity, found)):
                return True
    return False


def _words(command: str) -> list[str]:
    """Return a command's words. One that cannot be split is unreadable to the gate, and waits."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    with suppress(ValueError):
        return list(lexer)
    return []


def _identity(path: str) -> tuple[int, int] | str:
    """Return what all names of one file share, whatever their case or links."""
    with suppress(OSError, ValueError):
        found = os.stat(path)  # noqa: PTH116 - as above
        return found.st_dev, found.st_ino
    return path
