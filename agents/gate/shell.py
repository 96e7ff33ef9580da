"""The test `runs`: whether a POSIX shell would run just one command, and which."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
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
    if any(_fits(command, words) for command in commands):
        return Outcome.HOLDS
    # `sudo /bin/RM`, `sh -c "rm x"` and `git -C x push` may run a command that they do not start.
    mentioned = _bare(words)
    starts = (_bare(_start(each)) for each in commands)
    return Outcome.missed(nearly=any(_in_order(each, mentioned) for each in starts))


def _fits(command: Sequence[str], words: list[str]) -> bool:
    """Return whether the words start as the command does, and no later one is ruled out.

    In the command, "<n>" stands for a number, and a word such as "!-exec*" rules out its matches.
    """
    start, globs = _start(command), [each[1:] for each in command[1:] if _rules_out(each)]
    return (
        len(words) >= len(start)
        and all(map(_is_word, start, words))
        and not any(fnmatchcase(word, glob) for word in words[len(start) :] for glob in globs)
    )


def _start(command: Sequence[str]) -> list[str]:
    return [command[0], *(each for each in command[1:] if not _rules_out(each))]


def _rules_out(word: str) -> bool:
    return word.startswith("!") and word != "!"


def _is_word(wanted: str, word: str) -> bool:
    return word == wanted or re.sub("[0-9]+", "<n>", word) == wanted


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
