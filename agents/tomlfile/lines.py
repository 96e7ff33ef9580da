"""Finding the line of a key or of a list's item. tomllib keeps no line numbers.

The text has been parsed already, so this only follows its structure and checks nothing.
"""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

# Keys, and positions in lists from 0. A position may also be given as a `FieldError` gives it: as
# text, from 1. A text in a list may be given as itself, and a key that holds dots in parts.
Path = tuple[str | int, ...]

_TOKEN = re.compile(
    r"""
      \#[^\n]*
    | \"\"\"(?:[^"\\]|\\.|"(?!""))*+"{3,5} | '''(?:[^']|'(?!''))*+'{3,5}
    | "(?:[^"\\]|\\.)*+" | '[^']*+'
    | [\w:+-]++ | [^ \t\r]
    """,
    re.VERBOSE | re.DOTALL,
)


@dataclass
class _Node:
    line: int
    text: str = ""  # of an item in a list, in lower case
    keys: dict[str, "_Node"] = field(default_factory=dict)
    items: list["_Node"] = field(default_factory=list)


class Lines:
    """The lines of one TOML text. It is scanned only once a line is asked for."""

    def __init__(self, text: str) -> None:
        self._text = text

    def find(self, path: Path) -> int | None:
        """Return the line of `path`, or else of as much of it as the text has."""
        node = self._root
        while path:  # a part that is left implicit, such as an audience's `members`, is skipped
            node, path = _step(node, path) or (node, path[1:] if node.items else ())
        return node.line or None

    def cite(self, message: str, path: Path) -> str:
        return f"{message} See line {line}." if (line := self.find(path)) else message

    @cached_property
    def _root(self) -> _Node:
        return _Scanner(self._text).document()


def _step(node: _Node, path: Path) -> tuple[_Node, Path] | None:
    """Return the child of `node` that the path starts with, and the rest of the path."""
    if node.items:
        named = (
            item
            for index, item in enumerate(node.items)
            if path[0] in (index, f"{index + 1}", item.text)
        )
        return next(((item, path[1:]) for item in named), None)
    for length in range(min(len(path), 16), 0, -1):
        key = ".".join(map(str, path[:length]))
        alike = (child for name, child in node.keys.items() if name.lower() == key.lower())
        if child := node.keys.get(key) or next(alike, None):
            return child, path[length:]
    return None


class _Scanner:
    def __init__(self, text: str) -> None:
        self._tokens = _tokens(text)
        self._advance()

    def document(self) -> _Node:
        root = table = _Node(0)
        while self.next:
            if self.next == "\n":
                self._advance()
            elif self.next == "[":
                table = self._header(root)
            else:
                self._pair(table)
        return root

    def _advance(self) -> None:
        self.next, self.line = next(self._tokens, ("", 0))

    def _skip(self, *tokens: str) -> int:
        skipped = 0
        while self.next in tokens:
            self._advance()
            skipped += 1
        return skipped

    def _header(self, root: _Node) -> _Node:
        line, brackets = self.line, self._skip("[")
        table = self._key(root)
        self._skip("]")
        if brackets == 1:
            table.line = line
            return table
        table.items.append(_Node(line))
        return table.items[-1]

    def _key(self, node: _Node) -> _Node:
        """Follow a dotted key. Through a list of tables, it leads into the latest one."""
        while True:
            quoted = self.next[0] in "\"'"
            name = tomllib.loads(f"key = {self.next}")["key"] if quoted else self.next
            node = (node.items[-1] if node.items else node).keys.setdefault(name, _Node(self.line))
            self._advance()
            if not self._skip("."):
                return node

    def _pair(self, table: _Node) -> None:
        node = self._key(table)
        self._skip("=")
        self._value(node)

    def _value(self, node: _Node) -> None:
        if not (closing := {"[": "]", "{": "}"}.get(self.next)):
            while self.next not in ("", "\n", ",", "]", "}"):
                self._advance()
            return
        self._advance()
        self._skip("\n")
        while self.next != closing:
            if closing == "}":
                self._pair(node)
            else:
                node.items.append(_Node(self.line, self.next.strip("\"' ").lower()))
                self._value(node.items[-1])
            self._skip("\n", ",")
        self._advance()


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    """Yield each token but the comments, with its line."""
    line = 1
    for token in _TOKEN.findall(text):
        if not token.startswith("#"):
            yield token, line
        line += token.count("\n")
