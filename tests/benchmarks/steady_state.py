"""Whether the database stops growing under a steady load, with retention and archiving on.

    python -m tests.benchmarks.steady_state

Days are simulated. Each has the same conversations, and then a worker's turn. The store that they
write is emptied every third day. Two loads need history for good, and have no target:
with `--open` no conversation is ended, and with `--chained` each memory is written after a recall.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from django.conf import settings
from django.db import connection

from tests.benchmarks.growth import stored
from tests.benchmarks.recall_setup import install, sql
from tests.benchmarks.targets import finish, report

PERIOD = 3  # days, of text, of history and between emptyings


def conversation(cast, number, *, ends=True, chained=False):
    """Two turns: one recalls and is refused a send, and the next has a send approved."""
    from tests.memory.cast import session

    user, key = f"user-{number % 5}", uuid4().hex
    run = session(cast.agent, user, task=f"Task {key}", key=key)
    url = f"https://docs.test/{key}"
    run.say(f"Read {url}", key=f"said {key}")
    run.use("web_fetch", {"url": url}, output=f"{key} " * 40)
    if chained or not number % 2:
        run.recall("the vendor's code")
    if number % 2:
        run.note(f"The vendor's code is {key}.", uri=url)
    run.post("marks", set=[{"key": key}])
    run.use("draft_email", {"body": key})
    cast.reviewer.reject(run.send(), reason="No")
    run.post("end")
    run = session(cast.agent, user, continues=run.id)
    run.use("read_drafts")
    cast.agent.claim(call := cast.reviewer.approve(run.send(body=key)))
    cast.agent.report(call, output="Sent", key=f"sent {key}")
    if ends:
        run.post("end")


def on_disk():
    """The bytes of the tables and indexes, free space included."""
    if connection.vendor == "sqlite":
        return sql("PRAGMA page_count")[0][0] * sql("PRAGMA page_size")[0][0]
    sql("VACUUM ANALYZE")  # as autovacuum would have in a day
    return sql("SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables")[0][0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--days", type=int, default=48, help="a multiple of 6")
    parser.add_argument("--conversations", type=int, default=8, help="in a day")
    parser.add_argument("--open", action="store_true")
    parser.add_argument("--chained", action="store_true")
    options = parser.parse_args()
    with install(options.database) as database, TemporaryDirectory() as archive:
        from agents.audit import chain
        from agents.runs import stores
        from console.backup import audit_archive
        from tests.support.cast import Cast
        from tests.support.days import simulated_days

        print(database)
        settings.AUDIT_ARCHIVE, cast, sizes = archive, Cast("acme"), []
        cast.label("web_fetch", budgets=[{"max": 5, "per": "conversation"}])
        periods = dict.fromkeys(("run_days", "record_days", "history_days"), PERIOD)
        cast.security.post("/retention", **periods)
        with simulated_days() as days:
            for day in range(options.days + 1):
                sizes.append((stored(), on_disk()))
                for number in range(options.conversations):
                    conversation(cast, number, ends=not options.open, chained=options.chained)
                if day % PERIOD == 0:
                    stores.mark_emptied(actor=cast.operator, store="drafts")
                days.go_by(1)
        half = options.days // 2
        for kind, (name, most) in enumerate({"Rows": 0.01, "On disk": 0.05}.items()):
            empty, second, middle, end = (sizes[day][kind] for day in (0, 2, half, -1))
            share = (end - middle) / half / ((second - empty) / 2)
            line = f"{name}: {middle:,} bytes on day {half}, {end:,} on day {options.days}"
            met = options.open or options.chained or share <= most
            report(f"{line}: {share:.1%} of the first days' growth", met=met)
        entries = set(audit_archive.archived(cast.tenant.id, Path(archive) / "acme"))
        faults = chain.verify(cast.tenant.id).faults
        report(f"Archived: {len(entries):,} entries, {len(faults)} faults", met=not faults)


if __name__ == "__main__":
    main()
    finish()
