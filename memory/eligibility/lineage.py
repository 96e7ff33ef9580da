"""Walking up from an item to its ancestors, to see if an unfinished propagation will reach it."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import starmap

from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper

from agents import limits

# A node is (id, 0) for an item, or (log, n) for a log's first n exposures. Each (log, n) leads to
# (log, n - 1), which keeps the walk linear where one long run wrote many records.
Node = tuple[str, int]

_ENTRY = "e.log = w.ref AND e.position = w.seen"
# The edges that lead up from the node `w`: the node reached, the table and the join condition.
_STEPS = [
    ("c.ref, 0", "memory_citation c", "w.seen = 0 AND c.record_id = w.ref"),
    (
        "r.log, r.position",
        "memory_record r",
        "w.seen = 0 AND r.id = w.ref AND r.follows_seen AND r.position > 0",
    ),
    ("e.ref, 0", "agents_exposure e", f"{_ENTRY} AND e.ref <> ''"),
    ("e.from_log, e.from_position", "agents_exposure e", f"{_ENTRY} AND e.from_position > 0"),
    ("w.ref, w.seen - 1", "(SELECT 1) one", "w.seen > 1"),
]
_SQLITE_STEP = " UNION SELECT w.ref, w.seen, {} FROM walk w CROSS JOIN {} WHERE {}"
_POSTGRESQL_WALK = """
    SELECT ''::text COLLATE "C", 0, value COLLATE "C", 0 FROM json_array_elements_text(%s::json)
    UNION SELECT w.ref, w.seen, up.ref::text, up.seen FROM walk w, LATERAL ({}) up(ref, seen)
"""
_WALKS = {
    "sqlite": "".join(
        ["SELECT '', 0, value, 0 FROM json_each(%s)", *starmap(_SQLITE_STEP.format, _STEPS)]
    ),
    "postgresql": _POSTGRESQL_WALK.format(
        " UNION ALL ".join(starmap("SELECT {} FROM {} WHERE {}".format, _STEPS))
    ),
}
_COVER = """FROM memory_cover v JOIN memory_case q ON q.id = v.case_id
    WHERE v.ref = edge.ref AND edge.seen = 0 AND q.state <> 'released' AND NOT v.revalidated"""
_QUERY = """
    WITH RECURSIVE walk(child, child_seen, ref, seen) AS ({walk})
    SELECT edge.*,
        CASE WHEN edge.child = '' THEN (SELECT min(v.depth) {cover}) END,
        EXISTS (SELECT 1 {cover} AND NOT v.expanded)
    FROM (SELECT * FROM walk LIMIT %s) edge
"""


@dataclass(frozen=True)
class Walk:
    covered: dict[str, int]  # each start that has a cover of its own -> that cover's depth
    descended: set[str]  # the starts that are at or below a propagation's frontier
    complete: bool


def turn_off_jit(connection: BaseDatabaseWrapper, **_: object) -> None:
    """Turn off PostgreSQL's JIT, which would compile a walk for far longer than the walk takes."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET jit = off")


def walk_up(starts: Collection[str]) -> Walk:
    """Walk up from `starts` in one statement, so a worker cannot move the frontier mid-walk."""
    with connection.cursor() as cursor:
        query = _QUERY.format(walk=_WALKS[connection.vendor], cover=_COVER)
        cursor.execute(query, [json.dumps(list(starts)), limits.LINEAGE_STEPS + 1])
        edges = cursor.fetchall()
    children: dict[Node, list[Node]] = defaultdict(list)
    covered, frontier = {}, set()
    for child, child_seen, ref, seen, depth, on_frontier in edges:
        children[ref, seen].append((child, child_seen))
        if depth is not None:
            covered[ref] = depth
        if on_frontier:
            frontier.add((ref, seen))
    below = _descendants(frontier, children)
    descended = {start for start in starts if (start, 0) in below}
    return Walk(covered, descended, complete=len(edges) <= limits.LINEAGE_STEPS)


def _descendants(nodes: Iterable[Node], children: dict[Node, list[Node]]) -> set[Node]:
    reached, waiting = set(nodes), list(nodes)
    while waiting:
        for child in children.get(waiting.pop(), ()):
            if child not in reached:
                reached.add(child)
                waiting.append(child)
    return reached
