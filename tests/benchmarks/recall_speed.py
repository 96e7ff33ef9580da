"""How long recall takes as a tenant grows: python -m tests.benchmarks.recall_speed

Requests pass through Django's whole stack in this process. Each recall is timed next to a request
to the floor, so that a busy machine slows both.
"""

import argparse
import json
import random
import subprocess
from contextlib import contextmanager, nullcontext
from itertools import accumulate
from math import inf
from pathlib import Path
from statistics import median
from time import perf_counter

from django.conf import settings
from django.db import connection, transaction

from tests.benchmarks import recall_setup
from tests.benchmarks.recall_setup import sql
from tests.benchmarks.targets import finish, report

PICK = random.Random(0)
WORDS = "the to and a of i it in is for you that with on was my we so be at".split()  # noqa: SIM905 - shorter
WORDS += ["".join(PICK.choices("aeioubdgklmnprst", k=PICK.randint(4, 7))) for _ in range(20_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def sentences(count, words):
    return [" ".join(PICK.choices(WORDS, cum_weights=ZIPF, k=words)) for _ in range(count)]


def fill(agent, user, texts):
    """Admit the first text, and store the others as records like it."""
    from agents.ids import new_id
    from memory.models import Record
    from memory.records import storing

    first = Record.objects.get(id=recall_setup.observe(agent.run(user), texts[0], "https://a.test"))
    like = {field.attname: getattr(first, field.attname) for field in Record._meta.fields}
    for start in range(1, len(texts), 1000):
        changes = [
            {"id": new_id("mem"), "text": text, "claim_key": storing.claim_key(text)}
            for text in texts[start : start + 1000]
        ]
        with transaction.atomic():
            storing.store([storing.Entry(Record(**like | each)) for each in changes])
    return first.namespace


def copy(namespace, number):
    """Another namespace with as many records and postings, made in SQL."""
    from memory.models import Namespace, Record, SearchEntry
    from memory.search.postings import key

    new = Namespace.objects.create(tenant_id=namespace.tenant_id, name=f"copy-{number}").id
    [(shift,)] = sql("SELECT max(id) FROM memory_searchentry")
    changed = {"namespace_id": f"'{new}'", "claim_key": f"claim_key || '{number}'"}
    for model, ids in (
        (Record, {"id": f"id || '{number}'"}),
        (SearchEntry, {"id": f"id + {shift}", "record_id": f"record_id || '{number}'"}),
    ):
        columns, table = [field.column for field in model._meta.fields], model._meta.db_table
        names = ", ".join(f'"{name}"' for name in columns)
        values = ", ".join((changed | ids).get(name, f'"{name}"') for name in columns)
        sql(
            f"INSERT INTO {table} ({names}) SELECT {values} FROM {table} WHERE namespace_id = %s",
            namespace.id,
        )
    old_keys, new_keys = (key(id, "") >> 44 << 44 for id in (namespace.id, new))
    sql(
        f"INSERT INTO memory_posting (term, entry_id, occurrences, length) "
        f"SELECT term - {old_keys} + {new_keys}, entry_id + {shift}, occurrences, length "
        f"FROM memory_posting WHERE term BETWEEN {old_keys} AND {old_keys + 2**44 - 1}"
    )


def timed(function, *arguments, **fields):
    start = perf_counter()
    function(*arguments, **fields)
    return (perf_counter() - start) * 1000


def measure(label, agent, namespace, queries, most=inf, rival=None):
    """The ratio to the floor. A `rival` takes its turn at each query, and returns its time."""
    from memory.search.query import ranked

    if connection.vendor == "postgresql":
        sql("VACUUM ANALYZE")  # as autovacuum soon would
    times = []
    for query in queries:
        run, other = agent.run(namespace.user.name), agent.run("floor")
        times.append(
            (
                timed(other.post, "floor"),
                timed(run.post, "recall", query=query),
                timed(ranked, [namespace.id], query),
                rival(query) if rival else inf,
            )
        )
    floor, recall, search, theirs = map(median, zip(*times, strict=True))
    report(
        f"{label}: recall {recall:.1f} ms, {recall / floor:.2f} times the floor of {floor:.1f} ms; "
        f"search alone {search:.2f} ms",
        met=recall <= most * floor,
    )
    if rival:
        line = f"The whole recall takes {recall / theirs:.2f} times mem0's search ({theirs:.1f} ms)"
        report(line, met=recall <= 0.7 * theirs)
    return recall / floor


@contextmanager
def mem0(python, model, texts):
    """Yields a function that times one search by mem0, which holds the same texts."""
    command = [python, Path(__file__).with_name("recall_mem0.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(value):
            process.stdin.write(json.dumps(value).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        print("mem0", ask({"model": model, "texts": texts}), flush=True)
        yield ask


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    recall_setup.add_options(parser)
    parser.add_argument("--mem0", metavar="PYTHON", help="of an environment that has mem0ai")
    options = parser.parse_args()
    texts, queries = sentences(1000, 20), sentences(200, 8)
    with recall_setup.install(options.database) as database:
        from tests.support.cast import Cast

        print(database, flush=True)
        settings.ROOT_URLCONF = "tests.benchmarks.floor"
        connection.settings_dict["CONN_MAX_AGE"] = None
        agent = Cast("bench").agent
        small = fill(agent, "small", texts)
        if options.model:
            recall_setup.use_model(options.model)
            other = mem0(options.mem0, options.model, texts) if options.mem0 else nullcontext()
            with other as rival:
                measure("Hybrid, 1,000 records", agent, small, queries, rival=rival)
            return
        large = fill(agent, "large", sentences(100_000, 20))
        before = measure("1,000 records in a tenant of 100,000", agent, small, queries, most=3)
        measure("100,000 records", agent, large, queries)
        for number in range(9):
            with transaction.atomic():
                copy(large, number)
        after = measure("1,000 records in a tenant of 1,000,000", agent, small, queries, most=3)
        report(f"Ten times the tenant: {after / before:.2f} times", met=after <= 1.5 * before)


if __name__ == "__main__":
    main()
    finish()
