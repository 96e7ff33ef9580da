"""The drawing of a case's graph. A box stands for a group, so a large case draws no larger."""

from dataclasses import dataclass
from urllib.parse import urlencode

from django.template.defaultfilters import pluralize

from console.pages.common.base import PageRequest, url_for
from console.pages.memory.drawing import Drawing, Edge, Node, draw
from memory.models import Case
from memory.quarantine import graph, impact

# group -> row in the drawing, noun, plural ending, caption, CSS class
_BOXES = {
    "sources": (0, "source", "s", "Named by the case", "danger"),
    "records:observation": (1, "observation", "s", "", "danger"),
    "records:summary": (1, "summar", "y,ies", "", "danger"),
    "records:preference": (1, "preference", "s", "", "danger"),
    "records:outcome": (1, "outcome", "s", "", "danger"),
    "records:procedure": (1, "procedure", "s", "", "danger"),
    "exposed": (2, "exposed run", "s", "Saw any of these", "warn"),
    "snapshots": (3, "snapshot", "s", "Saved after exposure", ""),
    "proposed": (3, "proposed", "", "Calls that never ran", ""),
    "dispatched": (3, "dispatched", "", "Started, not confirmed", "warn"),
    "confirmed": (3, "confirmed", "", "Calls that took effect", "warn"),
    "unknown": (3, "unknown", "", "May have taken effect", "warn"),
}
# group -> the name in `Reach.cut` that makes its count a lower bound. "unknown" is always exact.
_COUNTED_FROM = {
    **dict.fromkeys(["sources", *graph.KINDS], "covers"),
    "exposed": "runs",
    "snapshots": "snapshots",
    **dict.fromkeys(["proposed", "dispatched", "confirmed"], "calls"),
}


@dataclass(frozen=True)
class Part:
    name: str  # may be untrusted
    count: int
    url: str


@dataclass(frozen=True)
class Group:
    title: str
    url: str
    parts: list[Part]
    rest: int  # members that are in none of `parts`
    more: str  # "+" if its figures are lower bounds


def draw_case(
    request: PageRequest, reach: impact.Reach, outline: graph.Graph
) -> tuple[Drawing | None, list[Group]]:
    if not outline.nodes:
        return None, []
    case = reach.case
    more = {id: "+" if _COUNTED_FROM.get(id) in reach.cut else "" for id in _BOXES}
    nodes = {each.id: _node(request, case, each, more[each.id]) for each in outline.nodes}
    groups = [_group(nodes[each.id], each, more[each.id]) for each in outline.nodes]
    records = [id for id in nodes if id in graph.KINDS]
    if case.target_kind == Case.Target.RUN:
        url = url_for(request, "run", case.target)
        nodes["sources"] = Node("sources", 0, "1 run", "runs", "Named by the case", url, "danger")
    # Every record descends from what the case names, if only through other records.
    edges = [Edge("sources", id, "cited") for id in records if "sources" in nodes]
    for edge in outline.edges:
        if edge.relation == "seen_by" and edge.start == "sources" and records:
            # Direct reads get a box, or their line would seem to start at a record.
            title = f"{edge.count:,}{more['exposed']} direct read{pluralize(edge.count)}"
            url = nodes["exposed"].url
            nodes["read"] = Node("read", 1, title, "reads", "Runs that saw a source", url, "warn")
            edges += [Edge("sources", "read", "seen"), Edge("read", "exposed", "seen")]
        elif edge.relation == "seen_by":
            edges.append(Edge(edge.start, edge.end, "seen"))
        elif edge.relation in ("saved", "made"):
            edges.append(Edge(edge.start, edge.end, "cited"))
    if case.target_kind == Case.Target.RUN and "exposed" in nodes:
        url, detail = nodes["exposed"].url, "Shared with related runs"
        nodes["read"] = Node("read", 1, "Its context", "contexts", detail, url, "warn")
        edges += [Edge("sources", "read", "cited"), Edge("read", "exposed", "seen")]
    return draw(nodes.values(), edges), groups


def _node(request: PageRequest, case: Case, group: graph.Node, more: str) -> Node:
    row, noun, ending, detail, tone = _BOXES[group.id]
    title = f"{group.count:,}{more} {noun}{pluralize(group.count, ending)}"
    url = url_for(request, "case-group", case.id, group.id)
    if case.state == Case.State.RELEASED and group.id not in impact.STAGES:
        tone = ""
    return Node(group.id, row, title, group.id, detail or "Memory records", url, tone)


def _group(node: Node, group: graph.Node, more: str) -> Group:
    parts = [
        Part(_part_name(group.id, name), count, f"{node.url}?{urlencode({'part': name})}")
        for name, count in group.parts.items()
    ]
    return Group(node.title, node.url, parts, group.count - sum(group.parts.values()), more)


def _part_name(group: str, name: str) -> str:
    if group not in graph.KINDS:
        return name or "No origin"
    return "Named by the case" if name == "0" else f"{name} step{pluralize(name)} away"
