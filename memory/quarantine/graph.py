"""A case as a graph from sources to effects. Nodes are groups, so any case has about a dozen."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery

from agents.errors import NotFound
from agents.models import Run
from memory.models import Case, Citation, Record
from memory.quarantine import impact

PARTS = 8
KINDS = {f"records:{kind}": kind for kind in Record.Kind.values}
GROUPS = ("sources", *KINDS, "exposed", "snapshots", *impact.STAGES)


@dataclass(frozen=True)
class Node:
    id: str  # one of GROUPS
    count: int
    parts: dict[str, int]  # its largest subgroups: by origin, depth, agent or tool


@dataclass(frozen=True)
class Edge:
    start: str
    end: str
    relation: str  # cited_by, seen_by, wrote, saved or made
    count: int


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    edges: list[Edge]


def members(case: Case, group: str, part: str | None = None) -> QuerySet[Any]:
    """Return the rows of a group, or of one part of the group."""
    rows, column = _group(impact.whole(case), group)
    if part is None:
        return rows
    if column == "depth" and not (part.isdecimal() and len(part) < 10):
        return rows.none()
    return rows.filter(**{column: part})


def graph(case: Case) -> Graph:
    reach, refs = impact.whole(case), case.covers.values("ref")
    found, edges = outline(reach, impact.tally(reach)), []
    cited = Citation.objects.filter(ref__in=refs).annotate(parent=_kind_of_ref())
    for start, end, count in cited.values_list("parent", "record__kind").annotate(n=Count("id")):
        edges.append(Edge(_group_of_kind(start), _group_of_kind(end), "cited_by", count))
    written = Record.objects.filter(id__in=refs, run__in=reach.runs)
    for end, count in written.values_list("kind").annotate(n=Count("id")):
        edges.append(Edge("exposed", _group_of_kind(end), "wrote", count))
    return _without_loose_edges(found.nodes, found.edges + edges)


def outline(reach: impact.Reach, tallied: impact.Tally) -> Graph:
    """Return every node, but only the edges that lead towards effects. `graph` adds the rest."""
    known = _depths(reach) | tallied
    found = (_counted_node(g, known[g]) if g in known else _queried_node(reach, g) for g in GROUPS)
    nodes = [node for node in found if node]
    sizes = {node.id: node.count for node in nodes}
    edges = [Edge("exposed", "snapshots", "saved", sizes.get("snapshots", 0))]
    edges += [Edge("exposed", stage, "made", sizes.get(stage, 0)) for stage in impact.STAGES]
    texts = Q(ref__startswith="src_") | Q(ref__startswith="mem_")
    seen = reach.seen.entries.filter(texts).annotate(parent=_kind_of_ref())
    for kind in seen.values_list("parent", flat=True).distinct():
        by_kind = replace(reach.seen, entries=seen.filter(parent=kind), named=Run.objects.none())
        edges.append(Edge(_group_of_kind(kind), "exposed", "seen_by", by_kind.runs().count()))
    return _without_loose_edges(nodes, edges)


def _without_loose_edges(nodes: list[Node], edges: list[Edge]) -> Graph:
    ids = {node.id for node in nodes}
    return Graph(nodes, [edge for edge in edges if edge.start in ids and edge.end in ids])


def _group(reach: impact.Reach, group: str) -> tuple[QuerySet[Any], str]:
    """Return a group's rows, and the column by which they are split into parts."""
    if group in KINDS:
        return impact.records(reach.case).filter(kind=KINDS[group]), "depth"
    if group in impact.STAGES:
        return reach.calls.filter(impact.STAGES[group]), "tool"
    match group:
        case "sources":
            return impact.sources_of(reach.covers), "origin"
        case "records":
            return impact.records(reach.case), "depth"
        case "exposed":
            return reach.runs, "agent__name"
        case "snapshots":
            return reach.snapshots, "run__agent__name"
    raise NotFound(f"No such group. There are: records, {', '.join(GROUPS)}.")


def _kind_of_ref() -> Subquery:
    return Subquery(Record.objects.filter(id=OuterRef("ref")).values("kind"))


def _depths(reach: impact.Reach) -> dict[str, Counter[Any]]:
    """Count the covered records of each kind at each depth."""
    found: dict[str, Counter[Any]] = {group: Counter() for group in KINDS}
    covers = reach.covers.filter(ref__startswith="mem_").annotate(kind=_kind_of_ref())
    for name, depth, count in covers.values_list("kind", "depth").annotate(n=Count("*")):
        if name:
            found[_group_of_kind(name)][depth] = count
    return found


def _counted_node(group: str, sizes: Counter[Any]) -> Node | None:
    largest = sorted(sizes, key=lambda name: (-sizes[name], name))[:PARTS]
    parts = {str(name): sizes[name] for name in largest}
    return Node(group, sizes.total(), parts) if parts else None


def _queried_node(reach: impact.Reach, group: str) -> Node | None:
    rows, column = _group(reach, group)
    sizes = rows.values_list(column).annotate(n=Count("id")).order_by("-n", column)
    parts = {str(name): count for name, count in sizes[:PARTS]}
    if not parts:
        return None
    return Node(group, sum(parts.values()) if len(parts) < PARTS else rows.count(), parts)


def _group_of_kind(kind: str | None) -> str:
    return f"records:{kind}" if kind else "sources"
