"""Laying out a lineage graph in rows, for memory/_graph.html. It knows nothing of records.

A row never holds more than `ACROSS` boxes. Past that, nodes of one sort share a box, so the
picture is the same size for ten nodes and for ten thousand.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, NamedTuple

ACROSS = 5
LISTED = 50  # members of a group that are named under the drawing

WIDTH, HEIGHT = 164, 46
_STEP_X, _STEP_Y, _MARGIN = WIDTH + 14, HEIGHT + 46, 8
_TONES = ("danger", "warn", "")  # the riskiest first


@dataclass(frozen=True)
class Node:
    id: str
    row: int  # 0 is what the graph is about. What it came from is above, in negative rows
    title: str
    sort: str  # a plural, such as "untrusted sources". Nodes are grouped by it and by `tone`
    detail: str = ""  # may be untrusted
    url: str = ""
    tone: str = ""


class Edge(NamedTuple):
    """A line from a node to another node in a lower row."""

    start: str
    end: str
    kind: Literal["cited", "seen"]


@dataclass(frozen=True)
class Box:
    nodes: Sequence[Node]
    x: int = 0
    y: int = 0

    @property
    def grouped(self) -> bool:
        return len(self.nodes) > 1

    @property
    def title(self) -> str:
        if not self.grouped:
            return self.nodes[0].title
        sorts = {node.sort for node in self.nodes}
        return f"{len(self.nodes):,} {sorts.pop() if len(sorts) == 1 else 'others'}"

    @property
    def tone(self) -> str:
        return min((node.tone for node in self.nodes), key=_TONES.index)

    @property
    def listed(self) -> Sequence[Node]:
        return self.nodes[:LISTED]


class Line(NamedTuple):
    path: str
    kind: str


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    boxes: list[Box]
    lines: list[Line]
    complete: bool

    box_width = WIDTH
    box_height = HEIGHT


def draw(nodes: Iterable[Node], edges: Sequence[Edge], *, complete: bool = True) -> Drawing:
    """Lay out one or more nodes. `complete` is false if the caller had to leave some out."""
    by_row: dict[int, list[Node]] = defaultdict(list)
    for node in nodes:
        by_row[node.row].append(node)
    rows = {row: _boxes(members) for row, members in by_row.items()}
    across, levels = max(map(len, rows.values())), sorted(rows)
    neighbours: dict[str, list[str]] = defaultdict(list)
    for start, end, _ in edges:
        neighbours[start].append(end)
        neighbours[end].append(start)

    box_of: dict[str, Box] = {}

    def pull(box: Box) -> float:
        """Return the mean x of a box's placed neighbours. Sorting by it keeps crossings few."""
        near = [box_of[id].x for node in box.nodes for id in neighbours[node.id] if id in box_of]
        return fmean(near or [0])

    boxes = []
    for row in sorted(rows, key=abs):
        left = _MARGIN + (across - len(rows[row])) * _STEP_X // 2
        for column, box in enumerate(sorted(rows[row], key=pull)):
            box = replace(box, x=left + column * _STEP_X, y=_MARGIN + levels.index(row) * _STEP_Y)
            boxes.append(box)
            box_of |= dict.fromkeys((node.id for node in box.nodes), box)
    lines = {_line(box_of[start], box_of[end], kind) for start, end, kind in edges}
    return Drawing(
        width=2 * _MARGIN + (across - 1) * _STEP_X + WIDTH,
        height=2 * _MARGIN + (len(rows) - 1) * _STEP_Y + HEIGHT,
        boxes=sorted(boxes, key=lambda box: (box.y, box.x)),
        lines=sorted(lines),
        complete=complete,
    )


def _boxes(nodes: list[Node]) -> list[Box]:
    alike: dict[tuple[int, str], list[Node]] = defaultdict(list)
    for node in nodes:
        alike[_TONES.index(node.tone), node.sort].append(node)
    groups = [alike[key] for key in sorted(alike)]
    if len(groups) > ACROSS:
        groups[ACROSS - 1 :] = [[node for group in groups[ACROSS - 1 :] for node in group]]
    spare, boxes = ACROSS - len(groups), []
    for group in groups:
        if len(group) - 1 <= spare:
            spare -= len(group) - 1
            boxes += [Box([node]) for node in group]
        else:
            boxes.append(Box(group))
    return boxes


def _line(start: Box, end: Box, kind: str) -> Line:
    centre = WIDTH // 2 + (-10 if kind == "cited" else 10)  # so the two kinds never overlap
    x1, y1, x2, y2 = start.x + centre, start.y + HEIGHT, end.x + centre, end.y - 7
    middle = (y1 + y2) // 2
    return Line(f"M{x1} {y1}C{x1} {middle} {x2} {middle} {x2} {y2}", kind)
