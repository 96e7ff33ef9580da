"""The test `runs`: whether a POSIX shell would run only the listed commands.

Operators, redirections and globs are unreadable, but for those of `SYNTAX` that are listed too.
"""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import accumulate
from typing import Any, NamedTuple

from agents.gate.outcomes import Outcome, folded
from agents.limits import COMMAND_CHARS

_OPERATORS = ("|", "&&", "||", ";")
_REDIRECTIONS = ("2>&1", "2>/dev/null")
_GLOB = "*"
SYNTAX = (*_OPERATORS, *_REDIRECTIONS, _GLOB)

_TOKEN = re.compile(
    r"""[ \t]*+(?:
        (?P<syntax> \|\|? | && | ; | (?:2>&1|2>/dev/null)(?![^ \t|;]) )
      | (?:                                      # a word, of which a shell removes the quotes
            '[^']*+'
          | "(?:[^"\\$`]|\\.)*+"
          | \\.
          | (?<=[^\s=:|&;])~                     # not a home folder: HEAD~1
          | (?<=[^\s|&;])[\#=]                   # not a comment, nor zsh's =command
          | (?P<glob>[*?\[\]])
          | [^'"\\$`;&|<>(){}!~\#= \t]           # no operator, substitution or redirection
        )+
    )""",
    re.VERBOSE,
)
_ASSIGNMENT = re.compile(r"\w+\+?=")


class Word(NamedTuple):
    text: str
    expands: bool  # it is a glob, so a shell may put any matching names in its place


def runs(commands: Sequence[Sequence[str]], value: Any) -> Outcome:
    syntax = [each[0] for each in commands if len(each) == 1 and each[0] in SYNTAX]
    commands = [each for each in commands if each[0] not in SYNTAX]
    parts = _parts(value, syntax)
    if not all(parts) or any(_ASSIGNMENT.match(words[0].text) for words in parts):
        return Outcome.UNREADABLE
    if all(any(_fits(command, words) for command in commands) for words in parts):
        return Outcome.HOLDS
    # `sudo /bin/RM`, `sh -c "rm x"` and `git -C x push` may run a command that they do not start.
    words = [word for each in parts for word in each]
    mentioned = _bare([word.text for word in words])
    starts = (_bare(_start(each)) for each in commands)
    nearly = any(_in_order(each, mentioned) for each in starts)
    return Outcome.missed(nearly=nearly or any(word.expands for word in words))


def _fits(command: Sequence[str], words: list[Word]) -> bool:
    """Return whether the words start as the command does, and no later one is ruled out.

    In the command, "<n>" stands for a number, and a word such as "!-exec*" rules out its matches.
    """
    start, globs = _start(command), [each[1:] for each in command[1:] if _rules_out(each)]
    return (
        len(words) >= len(start)
        and all(map(_is_word, start, words))
        and not any(_may_match(word, glob) for word in words[len(start) :] for glob in globs)
    )


def _may_match(word: Word, glob: str) -> bool:
    """Return whether the word matches, or could expand to a match: a file may be named `--pre`."""
    if not word.expands:
        return fnmatchcase(word.text, glob)
    fixed = re.split(r"[*?\[]", word.text)[0]
    beginnings = accumulate(re.findall(r"\[!?.[^\]]*\]|.", glob), initial="")
    return any(fnmatchcase(fixed, each) for each in beginnings)


def _start(command: Sequence[str]) -> list[str]:
    return [command[0], *(each for each in command[1:] if not _rules_out(each))]


def _rules_out(word: str) -> bool:
    return word.startswith("!") and word != "!"


def _is_word(wanted: str, word: Word) -> bool:
    return not word.expands and wanted in (word.text, re.sub("[0-9]+", "<n>", word.text))


def _parts(value: Any, syntax: Sequence[str]) -> list[list[Word]]:
    """Return the words of each command in a line. If it is unreadable, some command has none."""
    if not isinstance(value, str) or len(value) > COMMAND_CHARS:
        return [[]]
    parts: list[list[Word]] = [[]]
    if not value.replace("\t", " ").isprintable():
        return parts
    at = 0
    while token := _TOKEN.match(value, at):
        at, used = token.end(), token["syntax"] or (token["glob"] and _GLOB)
        if used and used not in syntax:
            return [[]]
        if used in _OPERATORS:
            parts.append([])
        elif used not in _REDIRECTIONS:
            parts[-1].append(Word(shlex.split(token[0])[0], expands=bool(used)))
    return [[]] if value[at:].strip() else parts


def _bare(words: Sequence[str]) -> list[str]:
    """Return the words, and those inside quoted ones, without their quotes, folders and case."""
    parts = re.split(r"[\s;&|()`=]+", re.sub(r"""['"\\]""", "", " ".join(words)))
    return [folded(each).rpartition("/")[2].removesuffix(".exe") for each in parts if each]


def _in_order(wanted: list[str], words: list[str]) -> bool:
    remaining = iter(words)
    return all(each in remaining for each in wanted)
