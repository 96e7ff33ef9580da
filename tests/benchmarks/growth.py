"""Whether the 2,000th turn, or a store's 2,000th user, costs more than the 20th.

It also times a long run's first decision under a quarantine against its next.

    python -m tests.benchmarks.growth

Requests go through the whole application, in this process. The late steps take turns with early
steps of fresh conversations or stores, so that whatever else the machine does slows both.
"""

import argparse
from statistics import median
from time import perf_counter
from uuid import uuid4

from django.db import connection

from tests.benchmarks.recall_setup import install, sql
from tests.benchmarks.targets import finish, report

EARLY, COMPARED = 20, 100
SOURCES = 10_000


class Conversation:
    """Each turn has a message, two sources, marks, and a send that is rejected."""

    def __init__(self, cast):
        self.cast, self.last = cast, {}

    def step(self):
        run, key = self.cast.agent.run(**self.last), uuid4().hex
        url = f"https://docs.test/{key}"
        run.post("marks", find=[key])
        run.say(f"Read {url}")
        run.post("marks", set=[{"key": key}])
        run.tools()
        run.use("web_fetch", {"url": url}, output=key)
        run.read(uuid4().hex)
        self.cast.reviewer.reject(run.send(), reason="No")
        run.post("end")
        self.last = {"continues": run.id}


class Store:
    """Each user reads a page and the store, writes to the store, and has a send of it rejected."""

    def __init__(self, cast):
        self.cast, self.name = cast, uuid4().hex
        harmless = {"source": False, "sink_risk": "low"}
        cast.label(f"read_{self.name}", reads=[self.name], **harmless)
        cast.label(f"write_{self.name}", writes=[self.name], **harmless)
        cast.label(f"send_{self.name}", reads=[self.name], source=False)

    def step(self):
        run = self.cast.agent.run(user=uuid4().hex)
        run.read(uuid4().hex)
        run.use(f"read_{self.name}")
        run.use(f"write_{self.name}")
        self.cast.reviewer.reject(run.call(f"send_{self.name}"), reason="No")


def timed(subject):
    start = perf_counter()
    subject.step()
    return (perf_counter() - start) * 1000


def stored():
    """The bytes of every row. Pages and their free space would hide a small difference."""
    total = 0
    for table in connection.introspection.table_names():
        if connection.vendor == "postgresql":
            size = "pg_column_size(t.*)"
        else:
            names = [row[1] for row in sql(f"PRAGMA table_info({table})")]
            size = " + ".join(f'coalesce(length("{name}"), 0)' for name in names)
        total += sql(f"SELECT coalesce(sum({size}), 0) FROM {table} t")[0][0]
    return total


def bytes_for_each_step(subjects, steps):
    before = stored()
    for subject in subjects * steps:
        subject.step()
    return (stored() - before) / (len(subjects) * steps)


def compare(name, kind, old, cast):
    young = [kind(cast) for _ in range(COMPARED // 10)]
    bytes_for_each_step(young, EARLY - 5)
    if connection.vendor == "postgresql":
        sql("ANALYZE")
    sizes = bytes_for_each_step(young, 1), bytes_for_each_step([old], len(young))
    pairs = [(timed(each), timed(old)) for each in young * 10]
    for what, (early, late) in {
        "ms": map(median, zip(*pairs, strict=True)),
        "bytes": sizes,
    }.items():
        line = f"{name}: {late / early:.2f} times the 20th ({late:.1f} {what}, {early:.1f} {what})"
        report(line, met=late <= 1.2 * early)


def first_decision(cast, open_case):
    """Runs read their sources while no quarantine stands. Then one opens."""

    def decide(run):
        start = perf_counter()
        assert run.call("calculate").decision == "allow"
        return (perf_counter() - start) * 1000

    def read(sources):
        run = cast.agent.run()
        for done in range(0, sources, 100):
            pages = [{"text": uuid4().hex} for _ in range(min(100, sources - done))]
            run.post("content", kind="retrieval", items=pages)
        return run

    short, runs = read(7), [read(SOURCES + 7) for _ in range(3)]  # 7 past a mark: the worst case
    open_case()
    decide(short)  # so that the statements are built
    first, later = map(median, zip(*((decide(run), decide(run)) for run in runs), strict=True))
    line = f"The first decision under a quarantine, after {SOURCES:,} sources"
    report(
        f"{line}: {first / later:.2f} times the next ({first:.1f} ms, {later:.1f} ms)",
        met=first <= 3 * later,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--steps", type=int, default=2000)
    options = parser.parse_args()
    with install(options.database) as database:
        from tests.memory.quarantine.cast import quarantine
        from tests.support.cast import Cast

        print(database)
        cast = Cast("acme")
        old = {"Turn": Conversation(cast), "A store's user": Store(cast)}
        bytes_for_each_step(list(old.values()), options.steps)
        for standing in ("", ", while a quarantine stands"):
            for name, subject in old.items():
                compare(f"{name} {options.steps:,}{standing}", type(subject), subject, cast)
            quarantine(cast.security, origin="https://elsewhere.test").traced()
        other = Cast("globex")
        first_decision(other, lambda: quarantine(other.security, origin="https://a.test").traced())


if __name__ == "__main__":
    main()
    finish()
