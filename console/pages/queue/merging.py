"""Carrying a reviewer's changes over to a version of the call that appeared while they typed.

This is a three-way merge. Only what the reviewer changed in the version they started from is
applied to the new one, so the other person's changes stay. A value that both changed becomes a
conflict, which the reviewer must settle before they can approve.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from agents.models import Tool
from console.pages.queue.editor import Control, Editor
from console.pages.queue.schemas import ABSENT

_CONTAINERS = ("object", "array")


class Merge:
    """A merge whose `editor` is the form for `current`, with `posted`'s changes to `base`."""

    def __init__(
        self, base: dict[str, Any], current: dict[str, Any], tool: Tool, posted: Mapping[str, Any]
    ) -> None:
        self._posted = posted
        self._carried: dict[str, Any] = {}
        self._additions: dict[str, Control] = {}  # new items of lists, by their new names
        self._dropped: list[Control] = []
        self._carry(Editor(base, tool, posted).root, Editor(current, tool, {}).root)
        self.editor = Editor(current, tool, self._carried)
        for name, added in self._additions.items():
            if self.editor.controls[name].value != added.value:  # the list's items changed type
                self._dropped.append(added)

    @property
    def dropped(self) -> list[Control]:
        """The changed controls that have no place in the new version."""
        return [each for control in self._dropped for each in _changed_leaves(control)]

    def _carry(self, mine: Control, theirs: Control | None) -> None:
        if not mine.changed:
            return
        gone = theirs is None or theirs.stored is ABSENT
        if theirs is None or (mine.removed and gone):
            self._dropped += [mine] * (not mine.removed)
        elif mine.removed:
            self._carried[f"{theirs.name}:remove"] = "on"
            self._note_conflict(mine, theirs)
        elif not _same_shape(mine, theirs):
            self._dropped.append(mine)
        elif mine.widget == "object":
            by_key = {child.label: child for child in theirs.children}
            for child in mine.children:
                self._carry(child, by_key.get(child.label))
        elif mine.widget == "array":
            self._carry_items(mine, theirs)
        elif mine.error or mine.value != theirs.stored:
            self._carried[theirs.name] = mine.text
            self._note_conflict(mine, theirs)

    def _carry_items(self, mine: Control, theirs: Control) -> None:
        old = [child for child in mine.children if child.stored is not ABSENT]
        places = _places([each.stored for each in old], [each.stored for each in theirs.children])
        kept = set(places.values())
        their_new = [each.stored for at, each in enumerate(theirs.children) if at not in kept]
        for index, child in enumerate(old):
            if index in places:
                self._carry(child, theirs.children[places[index]])
            elif child.changed and (their_new or not child.removed):  # else both removed it
                self._dropped.append(child)
        new = mine.children[len(old) :]
        additions = [each for each in new if each.changed and each.value not in their_new]
        self._carried[f"{theirs.name}:blanks"] = len(additions)
        for index, added in enumerate(additions, len(theirs.children)):
            self._additions[name := f"{theirs.name}.{index}"] = added
            for key in self._posted:
                if key == added.name or key.startswith((f"{added.name}.", f"{added.name}:")):
                    self._carried[name + key.removeprefix(added.name)] = self._posted[key]

    def _note_conflict(self, mine: Control, theirs: Control) -> None:
        if theirs.stored != mine.stored or mine.undecided:
            self._carried[f"{theirs.name}:conflict"] = "on"


def _same_shape(mine: Control, theirs: Control) -> bool:
    """Whether what was typed into one control can go into the other."""
    if mine.widget not in _CONTAINERS:
        return theirs.widget not in (*_CONTAINERS, "secret")
    removed = theirs.stored in (ABSENT, None) and mine.stored not in (ABSENT, None)
    return mine.widget == theirs.widget and not removed


def _places(old: list[Any], new: list[Any]) -> dict[int, int]:
    """For each item of `old` that is still in `new`, its index there.

    An item is recognised by its value. In a list of the same length, one that differs from the
    item now in its place counts as changed, rather than removed.
    """
    free: dict[str, list[int]] = defaultdict(list)
    for index, item in enumerate(new):
        free[json.dumps(item, sort_keys=True)].append(index)
    places = {}
    for index, item in enumerate(old):
        if equal := free[json.dumps(item, sort_keys=True)]:
            places[index] = equal.pop(0)
    if len(old) == len(new):
        unmatched = set(range(len(old))) - places.keys() - set(places.values())
        places |= {index: index for index in unmatched}
    return places


def _changed_leaves(control: Control) -> Iterator[Control]:
    if control.removed or not control.children:
        yield control
        return
    for child in control.children:
        if child.changed:
            yield from _changed_leaves(child)
