"""Propagation against a bare recursive UPDATE of the same graph.

    python -m tests.benchmarks.propagation [--database postgresql]

The two take turns, so that other load on the machine slows both alike, and medians are compared.
This times the work alone: the rests that a worker takes for other writers' sake are left out.
Memory is measured in a new process for each size, which has no freed pages to use again.
"""

import argparse
import multiprocessing
import random
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import django
from django.db import connection, transaction

from tests.benchmarks.recall_setup import install, sql
from tests.benchmarks.targets import finish, report

PER_RUN = 20
OWN_IDS = ["id", "conversation", "family", "lock", "log"]  # of a run that stands alone
# The floor marks records and nothing else: no covers, pauses, holds or audit rows.
CITED = "SELECT c.record_id FROM memory_citation c WHERE c.ref = below.id"
SEEN = """SELECT r.id FROM agents_exposure e CROSS JOIN memory_record r WHERE e.ref = below.id
    AND r.log = e.log AND r.position >= e.position AND r.follows_seen"""
BARE = """UPDATE memory_record SET version = version + 1 WHERE id IN (
    WITH RECURSIVE below(id) AS (SELECT id FROM memory_record WHERE id = %s {}) SELECT id FROM below
)"""
STEPS = {
    "sqlite": "".join(
        f" UNION {s.replace('FROM', 'FROM below CROSS JOIN')}" for s in (CITED, SEEN)
    ),
    "postgresql": f"UNION SELECT n.id FROM below, LATERAL ({CITED} UNION ALL {SEEN}) n(id)",
}


def fill(like, columns, rows):
    """Insert copies of the unsaved `like` that differ in `columns`."""
    fields = [f for f in like._meta.concrete_fields if not f.primary_key]
    fixed = {f.column: f.get_db_prep_save(getattr(like, f.attname), connection) for f in fields}
    fixed = {name: value for name, value in fixed.items() if name not in columns}
    names = ", ".join(map(connection.ops.quote_name, [*columns, *fixed]))
    table, rows = f"{like._meta.db_table} ({names})", ((*row, *fixed.values()) for row in rows)
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            marks = ", ".join(["%s"] * (len(columns) + len(fixed)))
            cursor.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        else:
            with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)


@transaction.atomic
def build(cast, size, *, chain=False):
    """A root with `size` descendants. Each run recalls two earlier records and writes twenty.

    Half of those cite one or two earlier records, and half only follow what the run saw. One run
    in ten has a call waiting. In a chain, each record cites the one before, and no run saw any.
    """
    from agents.ids import new_id
    from agents.models import Call, Exposure, Run
    from memory import namespaces
    from memory.models import Citation, Record

    task = cast.agent.run()
    task.read()
    call, run = Call.objects.get(id=task.send().id), Run.objects.get(id=task.id)
    dice, ids = random.Random(size), [new_id("mem") for _ in range(size + 1)]
    runs = [] if chain else [new_id("run") for _ in range(0, size, PER_RUN)]
    written, seen, cites = [(ids[0], None)], [], set()
    for n, id in enumerate(ids[1:]):
        written.append((id, None if chain else runs[n // PER_RUN]))
        if chain:
            cites.add((id, ids[n]))
        elif n % PER_RUN == 0:
            recalled, own = [ids[dice.randint(0, n)] for _ in range(2)], runs[n // PER_RUN]
            seen += [(own, own, at, ref) for at, ref in enumerate(recalled, 1)]
        elif n % 2:
            cites |= {(id, ids[dice.randint(0, n)]) for _ in range(dice.randint(1, 2))}
    record = Record(
        tenant_id=run.tenant_id,
        namespace=namespaces.of_user(run.user),
        kind="summary",
        state="active",
        taints=True,
        text="A claim of an ordinary length, about one of the user's projects. " * 2,
        observed_at=run.created_at,
        position=2,
    )
    run.position = 2
    fill(run, OWN_IDS, [[id] * len(OWN_IDS) for id in runs])
    rows = [(id, run, run or "", id[::-1]) for id, run in written]
    fill(record, ["id", "run_id", "log", "claim_key"], rows)
    fill(Citation(), ["record_id", "ref"], sorted(cites))
    fill(Exposure(), ["run_id", "log", "position", "ref"], seen)
    fill(call, ["id", "run_id", "log"], [(new_id("call"), id, id) for id in runs[::10]])
    return ids[0]


def resident(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def propagate(actor, root, size):
    """Seconds from opening to the last summary looked at, and resident MB: before, and at most."""
    from agents.worker import time_slices
    from memory.quarantine import cases, work
    from memory.quarantine.targets import Target

    time_slices.REST[connection.vendor], time_slices.TRANSACTION_SECONDS[connection.vendor] = 0, 60
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    memory, start = resident("VmRSS"), time.perf_counter()
    case = cases.open_case(actor=actor, target=Target("record", root), reason="Benchmark")
    work.advance(case)
    result = time.perf_counter() - start, memory, resident("VmHWM")
    assert case.covers.filter(expanded=True).count() == size + 1
    assert sql("SELECT count(*) FROM agents_call WHERE state = 'held'")[0][0] or size < 100_000
    sql("DELETE FROM memory_cover")
    sql("UPDATE agents_run SET paused_at = NULL WHERE paused_at IS NOT NULL")
    sql("UPDATE agents_call SET state = 'queued' WHERE state = 'held'")
    return result


def use_database(name):
    django.setup()
    connection.settings_dict["NAME"] = name


def in_new_process(*arguments):
    spawning, name = multiprocessing.get_context("spawn"), connection.settings_dict["NAME"]
    with ProcessPoolExecutor(1, spawning, use_database, [name]) as pool:
        return pool.submit(propagate, *arguments).result()


def bare(root, size):
    start = time.perf_counter()
    with connection.cursor() as cursor:
        cursor.execute(BARE.format(STEPS[connection.vendor]), [root])
        assert cursor.rowcount == size + 1
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with install(options.database) as database:
        from tests.support.cast import Cast

        cast, sizes = Cast("acme"), {"small": 10_000, "large": 100_000, "chain": 10_000}
        roots = {name: build(cast, size, chain=name == "chain") for name, size in sizes.items()}
        jobs = {name: (cast.operator, roots[name], size) for name, size in sizes.items()}
        times, floors = {name: [] for name in sizes}, []
        for _ in range(options.repeats):
            if options.database == "postgresql":
                sql("VACUUM ANALYZE")
            for name in ("small", "large", "small"):
                times[name].append(propagate(*jobs[name])[0])
            floors.append(bare(roots["large"], sizes["large"]))
        times["chain"].append(propagate(*jobs["chain"])[0])
        memory = {name: in_new_process(*jobs[name])[1:] for name in ("small", "large")}
    seconds = {name: median(found) for name, found in times.items()}
    print(f"{database}; the bare UPDATE of 100,000 takes {median(floors):.2f} s")
    for name, size in sizes.items():
        print(f"{name}: {size:,} descendants in {seconds[name]:.2f} s")
    for name, (before, peak) in memory.items():
        print(f"{name}: {before:.1f} MB resident before, and at most {peak:.1f} MB during")
    ratios = {
        "large / bare": (seconds["large"] / median(floors), 5),
        "large / small": (seconds["large"] / seconds["small"], 12),
        "chain / small": (seconds["chain"] / seconds["small"], 10),
        # SQLite's own caches, of fixed size, are not yet full at 10,000.
        "peak memory, large / small": (memory["large"][1] / memory["small"][1], 1.05),
    }
    for name, (ratio, most) in ratios.items():
        report(f"{name}: {ratio:.2f} (at most {most})", met=ratio <= most)


if __name__ == "__main__":
    main()
    finish()
