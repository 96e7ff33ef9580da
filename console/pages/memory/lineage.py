"""What a record came from and what came from it, a few steps each way, as a graph to draw.

A run stands between what it had seen and what it then wrote, so the edges grow with the nodes
and not with their pairs. Each node is drawn once on each side, on its shortest path.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from django.db.models.functions import Substr

from agents import access, limits
from agents.db.bulk import chunks
from agents.models import Exposure, Run, Source
from agents.runs import exposures
from console.pages.common.base import PageRequest
from console.pages.common.links import link_to
from console.pages.memory.drawing import Drawing, Edge, Node, draw
from console.pages.memory.privacy import private_among
from memory.eligibility.quarantines import Quarantines
from memory.models import Citation, Record

_IDS = 30_000  # in one statement, so that the page makes a fixed number of them
STEPS = 3
_DETAIL_CHARS = 80
_ID = "0" * 24


@dataclass
class _Side:
    """A walk to the ancestors (-1) or the descendants (1). `name` adds the side to a node's id."""

    direction: Literal[-1, 1]
    rows: dict[str, int]
    edges: list[Edge] = field(default_factory=list)
    complete: bool = True

    def walk(self) -> None:
        for row in range(self.direction, self.direction * (STEPS + 1), self.direction):
            last = [id for id, at in self.rows.items() if at == row - self.direction]
            for edge in self._above(last) if self.direction < 0 else self._below(last):
                far = edge.start if self.direction < 0 else edge.end
                if self.rows.setdefault(far, row) == row:
                    self.edges.append(edge)

    def name(self, id: str) -> str:
        return f"{self.direction} {id}" if self.rows[id] else id

    def _above(self, ids: list[str]) -> list[Edge]:
        cited = Citation.objects.filter(record_id__in=ids).values_list("ref", "record_id")
        written = Record.objects.filter(id__in=ids, follows_seen=True, position__gt=0)
        # A run's own row is above what it wrote, and below all that it had seen by then.
        runs = set(_runs(ids))
        theirs = sorted(edge for edge in self.edges if edge.start in runs and edge.end[:3] == "mem")
        last = {edge.start: edge.end for edge in theirs}  # each run's newest record saw the most
        wrote = {record: run for run, record in last.items()}
        pairs = exposures.each_saw(Record.objects.filter(id__in=wrote), most=limits.GRAPH_NODES + 1)
        return [
            *self._edges(cited, "cited"),
            *self._edges(written.values_list("run_id", "id"), "seen"),
            *self._edges([(ref, wrote[id]) for id, ref in pairs], "seen"),
        ]

    def _below(self, ids: list[str]) -> list[Edge]:
        citing = Citation.objects.filter(ref__in=ids).values_list("ref", "record_id")
        seen = Exposure.objects.filter(ref__in={e.start for e in self.edges if e.kind == "seen"})
        written = exposures.exposed(Record, seen).filter(run_id__in=_runs(ids), follows_seen=True)
        return [
            *self._edges(citing, "cited"),
            *self._edges(exposures.who_saw(ids, most=limits.GRAPH_NODES + 1), "seen"),
            *self._edges(written.values_list("run_id", "id"), "seen"),
        ]

    def _edges(self, pairs: Any, kind: Literal["cited", "seen"]) -> list[Edge]:
        found = list(pairs[: limits.GRAPH_NODES + 1])
        self.complete &= len(found) <= limits.GRAPH_NODES
        return [Edge(start, end, kind) for start, end in sorted(set(found[: limits.GRAPH_NODES]))]


def around(request: PageRequest, quarantines: Quarantines, id: str) -> Drawing:
    """Draw the lineage of `id`, which is a record or a source of the request's tenant."""
    sides = [_Side(-1, {id: 0}), _Side(1, {id: 0})]
    for side in sides:
        side.walk()
    known = _nodes(request, quarantines, {id for side in sides for id in side.rows})
    nodes = {
        side.name(id): replace(known[id], id=side.name(id), row=row)
        for side in sides
        for id, row in side.rows.items()
        if id in known
    }
    edges = [
        Edge(side.name(start), side.name(end), kind)
        for side in sides
        for start, end, kind in side.edges
        if start in known and end in known
    ]
    return draw(nodes.values(), edges, complete=all(side.complete for side in sides))


def _nodes(request: PageRequest, quarantines: Quarantines, ids: Collection[str]) -> dict[str, Node]:
    """Return a node in row 0 for each record, source and run, without any quarantined text."""
    blocked = quarantines.blocked([id for id in ids if not id.startswith("run_")])
    pages = {prefix: link_to(request, f"{prefix}_{_ID}") for prefix in ("mem", "src", "run")}
    nodes = {}
    for id, title, noun, detail, untrusted in _facts(request, ids):
        url = pages[id[:3]].replace(f"{id[:3]}_{_ID}", id)  # `reverse` for each takes seconds
        if id in blocked:
            nodes[id] = Node(id, 0, title, f"blocked {noun}", "Under quarantine", url, "danger")
        elif untrusted:
            sort = f"{'tainted' if noun == 'runs' else 'untrusted'} {noun}"
            nodes[id] = Node(id, 0, title, sort, detail, url, "warn")
        else:
            nodes[id] = Node(id, 0, title, noun, detail, url)
    return nodes


def _facts(request: PageRequest, ids: Collection[str]) -> Iterator[tuple[str, str, str, str, bool]]:
    def start(column: str) -> Substr:
        return Substr(column, 1, _DETAIL_CHARS)

    for some in chunks((id for id in ids if id.startswith("mem_")), _IDS):
        records = access.in_tenant(Record, request.actor).filter(id__in=some)
        private = private_among(request.actor, some)
        for id, kind, text, taints in records.values_list("id", "kind", start("text"), "taints"):
            yield id, kind.capitalize(), "records", "Private" if id in private else text, taints
    for some in chunks((id for id in ids if id.startswith("src_")), _IDS):
        sources = access.in_tenant(Source, request.actor).filter(id__in=some)
        for id, kind, uri, trusted in sources.values_list("id", "kind", start("uri"), "trusted"):
            place = "" if uri.startswith("pratique:") else uri.removeprefix("https://")
            yield id, kind.replace("_", " ").capitalize(), "sources", place, not trusted
    for some in chunks(_runs(ids), _IDS):
        runs = access.in_tenant(Run, request.actor).filter(id__in=some)
        for id, task, agent, tainted in runs.values_list(
            "id", start("task"), "agent__name", "tainted"
        ):
            yield id, "Tainted run" if tainted else "Run", "runs", task or agent, tainted


def _runs(ids: Iterable[str]) -> list[str]:
    return [id for id in ids if id.startswith("run_")]
