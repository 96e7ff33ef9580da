"""The test `runs`: whether a POSIX shell would run just one command, and which."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

from agents.gate.outcomes import Outcome, folded
from agents.limits import COMMAND_CHARS

# Words from which a shell only removes the quotes.
_INERT = re.compile(
    r"""(?:
        '[^']*+'
      | "(?:[^"\\$`]|\\.)*+"
      | \\.
      | (?<=[^\s=:])~                  # not a home folder: HEAD~1
      | (?<=\S)[\#=]                   # not a comment, nor zsh's =command
      | [^'"\\$`;&|<>(){}\[\]*?!~\#=]  # no operator, substitution, redirection or glob
    )*+""",
    re.VERBOSE,
)
_ASSIGNMENT = re.compile(r"\s*\w+\+?=")


def runs(commands: Sequence[Sequence[str]], value: Any) -> Outcome:
    if not (words := _words(value)):
        return Outcome.UNREADABLE
    if any(words[: len(command)] == list(command) for command in commands):
        return Outcome.HOLDS
    # `sudo /bin/RM`, `sh -c "rm x"` and `git -C x push` may run a command that they do not start.
    mentioned = _bare(words)
    return Outcome.missed(nearly=any(_in_order(_bare(each), mentioned) for each in commands))


def _words(value: Any) -> list[str]:
    """Return a command's words, or none if a shell would do more than split it."""
    if not isinstance(value, str) or len(value) > COMMAND_CHARS:
        return []
    simple = value.replace("\t", " ").isprintable() and _INERT.fullmatch(value)
    return shlex.split(value) if simple and not _ASSIGNMENT.match(value) else []


def _bare(words: Sequence[str]) -> list[str]:
    """Return the words, and those inside quoted ones, without their quotes, folders and case."""
    parts = re.split(r"[\s;&|()`=]+", re.sub(r"""['"\\]""", "", " ".join(words)))
    return [folded(each).rpartition("/")[2].removesuffix(".exe") for each in parts if each]


def _in_order(wanted: list[str], words: list[str]) -> bool:
    remaining = iter(words)
    return all(each in remaining for each in wanted)
