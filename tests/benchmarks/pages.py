"""The queue, run, record and case pages, with ten times the rows of what each is about.

    python -m tests.benchmarks.pages [--database postgresql] [--rows 1000] [PAGE ...]

Each size has a process and a database of its own, or a scan of a whole table would slow both
alike and go unseen. The two take turns, so that other load cancels out, and medians are compared.
"""

import argparse
import multiprocessing
import time
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from statistics import median

from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from tests.benchmarks.propagation import OWN_IDS, build, fill
from tests.benchmarks.recall_setup import install, sql
from tests.benchmarks.targets import finish, report

MOST = 1.5


def queue_page(cast, rows, path="queue/"):
    """Different calls wait for the visitor's group, ten from each run."""
    from agents.calls.groups import save_group
    from agents.ids import new_id
    from agents.models import Call, Member, Run
    from agents.text import digest

    ids = [
        each.id for each in Member.objects.filter(tenant=cast.tenant) if "reviewer" in each.roles
    ]
    save_group(actor=cast.operator, name="Mail", members=ids, tools=["send_email"])
    task = cast.agent.run()
    task.read()
    call, run = Call.objects.get(id=task.send().id), Run.objects.get(id=task.id)
    runs = [new_id("run") for _ in range(rows // 10)]
    fill(run, OWN_IDS, [[id] * len(OWN_IDS) for id in runs])
    calls = [(new_id("call"), runs[n // 10], digest(str(n))) for n in range(rows)]
    fill(call, ["id", "run_id", "digest"], calls)
    return path.format(call=call.id)


def run_page(cast, rows):
    """One run made that many calls, and each gave it a source."""
    from agents.ids import new_id
    from agents.models import Call, Exposure, Run, Source

    task = cast.agent.run()
    source = Source.objects.get(id=task.read())
    call = Call.objects.get(id=source.call_id)

    def at(n):
        moment = source.created_at + timedelta(milliseconds=n)
        return connection.ops.adapt_datetimefield_value(moment)

    made = [(n, new_id("call"), new_id("src")) for n in range(2, rows + 2)]
    calls = [(id, result, at(2 * n)) for n, id, result in made]
    fill(call, ["id", "result_id", "created_at"], calls)
    fill(source, ["id", "call_id"], [(result, id) for _, id, result in made])
    seen = [(n, result, at(2 * n + 1)) for n, _, result in made]
    fill(Exposure(run_id=task.id, log=task.id), ["position", "ref", "created_at"], seen)
    Run.objects.filter(id=task.id).update(position=rows + 1)
    return f"runs/{task.id}/"


def record_page(cast, rows):
    """That many records descend from it, all in its own namespace. Half cite it themselves."""
    from memory.models import Citation, Record

    root = build(cast, rows)
    Record.objects.filter(tenant=cast.tenant).update(kind="observation", authority="external")
    Record.objects.filter(id=root).update(position=0)  # no run wrote it
    others = Record.objects.filter(tenant=cast.tenant).exclude(id=root).exclude(citations__ref=root)
    citing = list(others.values_list("id", flat=True))[::2]
    fill(Citation(ref=root), ["record_id"], [(id,) for id in citing])
    return f"memory/records/{root}/"


def case_page(cast, rows, query=""):
    """It covers that many records, and the runs that saw them made that many calls."""
    from agents.ids import new_id
    from agents.models import Call, Exposure
    from memory.quarantine import cases, work
    from memory.quarantine.targets import Target

    root = build(cast, rows)
    call = Call.objects.filter(tenant=cast.tenant, state="queued").first()
    exposed = Exposure.objects.filter(run__tenant=cast.tenant, ref__startswith="mem_")
    runs = sorted(set(exposed.values_list("run_id", flat=True)))
    for state, sent_at in [("queued", None), ("succeeded", call.created_at)]:
        call.state, call.dispatched_at, call.position = state, sent_at, 2
        calls = [(new_id("call"), *[runs[n % len(runs)]] * 2) for n in range(rows // 2)]
        fill(call, ["id", "run_id", "log"], calls)
    case = cases.open_case(actor=cast.operator, target=Target("record", root), reason="Benchmark")
    work.advance(case)
    assert case.covers.count() == rows + 1
    return f"incidents/{case.id}/{query}"


PAGES = {
    "queue": queue_page,
    "mine": partial(queue_page, path="queue/?show=mine"),
    "card": partial(queue_page, path="queue/{call}/"),
    "run": run_page,
    "record": record_page,
    "case": case_page,
    "exact": partial(case_page, query="?exact"),
}
UNBOUNDED = {"exact"}  # it counts all of a case, so its time is reported and has no target


def prepare(names, rows):
    """For each page, a function that loads it. Each has its own tenant."""
    from tests.support.cast import Cast
    from tests.support.people import Visitor

    def loader(name):
        cast = Cast(name)
        visitor = Visitor(cast, ("reviewer", "admin", "security"))
        with transaction.atomic():
            url = visitor.url(PAGES[name](cast, rows))
        return lambda: visitor.http.get(url)

    loaders = {name: loader(name) for name in names}
    if connection.vendor == "postgresql":
        sql("VACUUM ANALYZE")  # as autovacuum would have
    return loaders


def serve(pipe, database, names, rows):
    """Load each page that the pipe names, and answer with the seconds and the queries."""
    with install(database) as description:
        loaders = prepare(names, rows)
        pipe.send(description)
        while name := pipe.recv():
            with CaptureQueriesContext(connection) as queries:
                start = time.perf_counter()
                response = loaders[name]()
                seconds = time.perf_counter() - start
            assert response.status_code == 200, response
            pipe.send((seconds, len(queries)))


def start(cleanup, *arguments):
    spawning = multiprocessing.get_context("spawn")
    ours, theirs = spawning.Pipe()
    process = spawning.Process(target=serve, args=[theirs, *arguments])
    process.start()
    theirs.close()
    cleanup.callback(process.join)
    cleanup.callback(ours.send, None)
    return ours


def load(pipe, name):
    pipe.send(name)
    return pipe.recv()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", default=list(PAGES), help=", ".join(PAGES))
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--rows", type=int, default=1000, help="of the smaller size")
    parser.add_argument("--repeats", type=int, default=21)
    options = parser.parse_args()
    sizes = (options.rows, 10 * options.rows)
    with ExitStack() as cleanup:
        pipes = [start(cleanup, options.database, options.pages, rows) for rows in sizes]
        database, _ = (pipe.recv() for pipe in pipes)
        print(f"{database}; {sizes[0]:,} rows against {sizes[1]:,}")
        for name in options.pages:
            _, *turns = ([load(pipe, name) for pipe in pipes] for _ in range(options.repeats + 1))
            small, large = (median(turn[size][0] for turn in turns) for size in (0, 1))
            few, many = (queries for _, queries in turns[-1])
            report(
                f"{name}: {small * 1000:.0f} and {large * 1000:.0f} ms, "
                f"{large / small:.2f} times; {few} and {many} queries",
                met=few == many and (large / small <= MOST or name in UNBOUNDED),
            )


if __name__ == "__main__":
    main()
    finish()
