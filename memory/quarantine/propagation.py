"""Covering the descendants of a case's target, breadth first and entirely in SQL."""

from django.db import connection, transaction

from agents import audit
from agents.actors import Actor
from agents.db import locks
from agents.models import Exposure, Run
from agents.runs import exposures, preconditions
from memory.eligibility.quarantines import has_frontier
from memory.models import Case
from memory.quarantine import cases

# One transaction expands at most this many covers, over at most this many levels.
COVERS_PER_STEP = 10_000
LEVELS_PER_STEP = 200

_NEXT = """
    SELECT count(*), max(id), max(EXISTS (SELECT 1 FROM agents_exposure WHERE ref = batch.ref))
    FROM (
        SELECT id, ref FROM memory_cover WHERE case_id = %s AND NOT expanded AND id > %s
        ORDER BY id LIMIT %s
    ) batch
"""
# CROSS JOIN fixes the join order on SQLite, so that it starts from the few covers. The new covers
# are sorted so that each index is walked in order, both now and when they are expanded.
_SEEN = """
    SELECT v.depth AS origin, e.log, e.position
    FROM memory_cover v CROSS JOIN agents_exposure e WHERE {batch} AND e.ref = v.ref
"""
_CITING = """
    INSERT INTO memory_cover (case_id, ref, depth, expanded, revalidated)
    SELECT %(case)s, c.record_id, v.depth + 1, false, false
    FROM memory_cover v CROSS JOIN memory_citation c WHERE {batch} AND c.ref = v.ref
"""
_EXPAND = f"""
    {_CITING}
    UNION ALL
    SELECT %(case)s, r.id, saw.depth + 1, false, false
    FROM (
        {exposures.FORWARD.format(start=_SEEN, only="")}
        SELECT log, min(position) AS position, min(origin) AS depth FROM reached GROUP BY log
    ) saw CROSS JOIN memory_record r
    WHERE r.log = saw.log AND r.position >= saw.position AND r.follows_seen
    ORDER BY 2, 3
    ON CONFLICT DO NOTHING
"""  # noqa: S608 - made of constants
_RANGE = "v.case_id = %(case)s AND NOT v.expanded AND v.id > %(after)s AND v.id <= %(through)s"
_EXPAND_RANGE = _EXPAND.format(batch=_RANGE)
# For covers that no run has seen. Setting up the walk costs SQLite ten times such a level's work.
_EXPAND_UNSEEN = _CITING.format(batch=_RANGE) + "ORDER BY 2, 3 ON CONFLICT DO NOTHING"
# The loop of `_expand`, run inside PostgreSQL. A level of a deep graph has few rows, and sending
# and planning its statements would take ten times as long as running them. The planner has no
# statistics on a new case, and a wrong guess would cost a scan for each level. So scans and a sort
# of the case's covers are turned off, and each batch is named by its ids.
_EXPAND_LEVELS = f"""
    DO $$ DECLARE
        through bigint := 0;
        room integer := %(room)s;
        batch bigint[];
    BEGIN
        SET LOCAL enable_seqscan = off;
        SET LOCAL enable_hashjoin = off;
        SET LOCAL enable_mergejoin = off;
        SET LOCAL plan_cache_mode = force_generic_plan;
        FOR level IN 1..%(levels)s LOOP
            SET LOCAL enable_sort = off;
            EXECUTE 'SELECT ARRAY(
                SELECT id FROM memory_cover WHERE case_id = $1 AND NOT expanded AND id > $2
                ORDER BY id LIMIT $3
            )' INTO batch USING %(case)s::text, through, room;
            SET LOCAL enable_sort = on;
            EXIT WHEN cardinality(batch) = 0;
            {_EXPAND.format(batch="v.id = ANY(batch)")};
            through := batch[cardinality(batch)];
            room := room - cardinality(batch);
        END LOOP;
        PERFORM set_config('pratique.through', through::text, true);
    END $$
"""  # noqa: S608 - made of constants


@transaction.atomic
def step(case: Case, size: int = COVERS_PER_STEP) -> bool:
    """Expand up to `size` covers, pause the runs that saw them, and say whether there were any."""
    case = cases.lock(case)
    if case.state == Case.State.RELEASED or not (through := _expand(case, size)):
        return False
    # A source that a watch covered meanwhile may be in the batch. It has no descendants yet.
    batch = case.covers.filter(expanded=False, id__lte=through)
    locks.exclusive(case.tenant_id)  # from here to the commit, no run is being decided
    seen = Exposure.objects.filter(ref__in=batch.values("ref"))
    if seen.exists():
        exposures.exposed(Exposure, seen).filter(checked=True).update(checked=False)
        preconditions.pause(case.tenant_id, exposures.exposed(Run, seen).values("id"))
    batch.update(expanded=True)
    if cases.propagated(case):
        audit.record(Actor.system(case.tenant_id), "quarantine.propagated", case.id)
    return True


def unfinished() -> list[str]:
    """Return the ids of the cases that have work left for a worker."""
    binding = Case.objects.exclude(state=Case.State.RELEASED)
    todo = binding.filter(has_frontier()) | binding.exclude(rebuild_after=None)
    return list((todo | Case.objects.exclude(requeue_after=None)).values_list("id", flat=True))


def _expand(case: Case, size: int) -> int:
    """Cover the children of the oldest unexpanded covers. Return the last such cover's id."""
    after, room = 0, min(size, COVERS_PER_STEP)
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            bounds = {"room": room, "levels": LEVELS_PER_STEP}
            cursor.execute(_EXPAND_LEVELS, {"case": case.id, **bounds})
            cursor.execute("SELECT current_setting('pratique.through')")
            return int(cursor.fetchone()[0])
        for _ in range(LEVELS_PER_STEP):
            cursor.execute(_NEXT, [case.id, after, room])
            count, through, seen = cursor.fetchone()
            if not count:
                break
            cursor.execute(
                _EXPAND_RANGE if seen else _EXPAND_UNSEEN,
                {"case": case.id, "after": after, "through": through},
            )
            after, room = through, room - count
    return after
