"""Walking lineage upwards, for as long as a propagation has yet to walk it downwards."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import starmap

from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper

from agents import limits

# A node is (id, 0), or (run, n) for the first n things that a run saw. Chaining the latter keeps
# the walk linear where many records come from one long run.
Node = tuple[str, int]

# The ways up from the node `w`: the node reached, the table needed and the condition.
_STEPS = [
    ("c.ref, 0", "memory_citation c", "w.seen = 0 AND c.record_id = w.ref"),
    (
        "r.run_id, r.position",
        "memory_record r",
        "w.seen = 0 AND r.id = w.ref AND r.follows_seen AND r.position > 0",
    ),
    ("e.ref, 0", "agents_exposure e", "e.run_id = w.ref AND e.position = w.seen"),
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
    covered: dict[str, int]  # start -> the depth of its own cover
    descended: set[str]  # the starts that are at or below a propagation's frontier
    complete: bool


def turn_off_jit(connection: BaseDatabaseWrapper, **_: object) -> None:
    """PostgreSQL overestimates a walk, and would spend far longer compiling it than running it."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET jit = off")


def walk_up(starts: Collection[str]) -> Walk:
    """One statement, so a worker cannot move the frontier past it while it reads."""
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
    below = _reach(frontier, children)
    descended = {start for start in starts if (start, 0) in below}
    return Walk(covered, descended, complete=len(edges) <= limits.LINEAGE_STEPS)


def _reach(nodes: Iterable[Node], children: dict[Node, list[Node]]) -> set[Node]:
    reached, waiting = set(nodes), list(nodes)
    while waiting:
        for child in children.get(waiting.pop(), ()):
            if child not in reached:
                reached.add(child)
                waiting.append(child)
    return reached
