"""Another tenant's p99 decision time during each kind of long work, against its idle value.

    python -m tests.benchmarks.isolation [--database postgresql] [--scale 0.1] [--only erasure ...]

It runs a real `pratique serve` with its worker. The bystander decides one call every 20 ms. Each
row prepares its data first, measures the idle value, and then measures until the work has ended.
"""

import argparse
import multiprocessing
import random
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import quantiles

import httpx

from tests.benchmarks.targets import finish, report
from tests.support.services import running_services
from tests.support.stack import Stack
from tests.support.waiting import eventually

MOST = {"sqlite": 10, "postgresql": 5}
IDLE_SECONDS = 4
LABELS = """
[tools.clock]
source = false
sink_risk = "low"
"""
ROWS = {}


def row(prepare):
    """Register a kind of work: `prepare(tenant, scale)` returns a function that does all of it."""
    ROWS[prepare.__name__] = prepare
    return prepare


class Agent:
    """Decides a call again and again, with a pause between, and keeps the times and statuses."""

    def __init__(self, tenant, user, *, pause, recalls=False, api=None):
        self.api, self.pause, self.recalls = api or tenant.api(), pause, recalls
        self.run = f"/runs/{self.api.post('/runs', json={'user': user}).json()['id']}"

    @contextmanager
    def active(self):
        self.times, self.statuses, stop = [], Counter(), threading.Event()
        thread = threading.Thread(target=self._work, args=[stop])
        thread.start()
        try:
            yield self
        finally:
            stop.set()
            thread.join()

    def _work(self, stop):
        while not stop.wait(self.pause):
            start = time.perf_counter()
            answer = self.api.post(f"{self.run}/calls", json={"tool": "clock", "arguments": {}})
            self.times.append(time.perf_counter() - start)
            self.statuses[answer.status_code] += 1
            if self.recalls:
                answer = self.api.post(f"{self.run}/recall", json={"query": "supplier"})
                self.statuses[answer.status_code] += 1

    @property
    def p99(self):
        return 1000 * quantiles(self.times * 2, n=100, method="inclusive")[98]


def memories(tenant, count):
    """Write a file of memories, and return the arguments of the command that imports it."""
    dice = random.Random(count)
    words = ["".join(dice.choices("abcdefghiklmnoprstuvw", k=7)) for _ in range(5000)]
    lines = (f"Supplier {n} ships {' '.join(dice.sample(words, 6))}." for n in range(count))
    path = tenant.stack.folder / "memories.csv"
    path.write_text("\n".join(["text", *lines]))
    return "memory", "import", path, "--tenant", tenant.slug, "--user", "kim"


def load(tenant, count):
    """Store memories as fast as the database takes them."""
    path = memories(tenant, count)[2]
    tenant.python(f"""
        from pathlib import Path
        from django.db import transaction
        from memory.importing import batches, parse
        contents = parse.read(Path({str(path)!r}).read_bytes(), name="a.csv")
        with transaction.atomic():
            batch = batches.start(actor=actor, contents=contents, file_name="a.csv", user="kim")
            list(batches.progress(batch))
    """)


def copy_row(tenant, model, id, count, changes):
    """Insert copies of a row. `changes` is code for a dict of the columns of copy number `n`."""
    tenant.python(f"""
        from django.db import transaction
        from agents.ids import new_id
        from agents.models import {model}
        from agents.text import digest
        from tests.benchmarks.propagation import fill
        rows = [{{"id": new_id({id.partition("_")[0]!r}), **{changes}}} for n in range({count})]
        with transaction.atomic():
            fill({model}.objects.get(id={id!r}), list(rows[0]), (row.values() for row in rows))
    """)


def wait_until_none(tenant, rows):
    """Wait until the queryset that this code makes is empty."""
    code = f"from agents.models import *; from memory.models import *; print({rows}.exists())"
    while tenant.python(code) == "True":
        time.sleep(0.5)


@row
def erasure(tenant, scale):
    count = int(50_000 * scale)
    load(tenant, count)
    security = tenant.api("security")
    agents = [Agent(tenant, f"user-{n}", pause=0.25, recalls=True) for n in range(8)]

    def work():
        with ExitStack() as stack:
            for agent in agents:
                stack.enter_context(agent.active())
                time.sleep(agent.pause / len(agents))
            answer = security.post("/erasures", json={"user": "kim", "reason": "R"}, timeout=None)
        assert answer.json()["records"] == count, answer.text
        assert all(status < 500 for agent in agents for status in agent.statuses)

    return work


@row
def importing(tenant, scale):
    arguments = memories(tenant, int(50_000 * scale))
    return lambda: tenant.stack.spawn(*map(str, arguments), until="").child.wait()


@row
def quarantine(tenant, scale):
    agent, security, origin = (
        Agent(tenant, "kim", pause=0),
        tenant.api("security"),
        "https://a.test",
    )
    page = {"text": "A page of the vendor's site. " * 9, "uri": f"{origin}/page"}
    answer = agent.api.post(f"{agent.run}/content", json={"kind": "retrieval", "items": [page]})
    source = answer.raise_for_status().json()["sources"][0]
    copy_row(tenant, "Source", source, int(20_000 * scale), "{'digest': digest(str(n))}")

    def work():
        security.post("/quarantines", json={"origin": origin, "reason": "R"}).raise_for_status()
        wait_until_none(tenant, "Cover.objects.filter(expanded=False)")

    return work


@row
def lapse(tenant, scale):
    agent = Agent(tenant, "kim", pause=0)
    call = agent.api.post(f"{agent.run}/calls", json={"tool": "clock", "arguments": {}}).json()
    tenant.stack.kill_worker()
    copy_row(tenant, "Call", call["id"], int(90_000 * scale), "{'due_at': '2020-01-01 00:00:00'}")

    def work():
        tenant.stack.start_worker()
        wait_until_none(tenant, "Call.objects.filter(due_at__lt='2021-01-01 00:00Z')")

    return work


@row
def retention(tenant, scale):
    load(tenant, int(10_000 * scale))
    tenant.python("""
        from memory.models import Record
        Record.objects.filter(tenant=actor.tenant_id).update(created_at="2020-01-01 00:00Z")
    """)

    def work():
        tenant.python("""
            from django.utils import timezone
            from memory.models import Retention
            policy = dict(record_days=1, due_at=timezone.now())
            Retention.objects.create(tenant_id=actor.tenant_id, **policy)
        """)
        wait_until_none(tenant, f"Record.objects.filter(tenant={tenant.id!r}, state='active')")

    return work


@row
def registration(tenant, scale):
    fields = {f"field_{n}": {"type": "string", "description": "A value. " * 5} for n in range(8)}
    definition = {"description": "A tool. " * 30, "parameters": {"properties": fields}}
    api, body = tenant.api(), {"tools": [{"name": f"t{n}", **definition} for n in range(300)]}
    api.post("/tools", json=body).raise_for_status()

    def work():
        for n in range(20):
            api.post("/tools", json=body, headers={"Idempotency-Key": str(n)}).raise_for_status()
            time.sleep(0.2)

    return work


@row
def flood(tenant, scale):
    first = tenant.api()
    apis = [
        httpx.Client(base_url=first.base_url, headers=first.headers, timeout=60) for _ in range(64)
    ]
    agents = [Agent(tenant, f"user-{n}", pause=0, api=api) for n, api in enumerate(apis)]

    def work():  # in a process of its own, which would otherwise hold up the bystander's thread
        flooding = multiprocessing.get_context("fork").Process(target=send)
        flooding.start()
        flooding.join()
        assert flooding.exitcode == 0

    def send():
        with ExitStack() as stack:
            for agent in agents:
                stack.enter_context(agent.active())
            time.sleep(10 * scale)
        assert all(status < 500 for agent in agents for status in agent.statuses)

    return work


@row
def oversized(tenant, scale):
    api, zeros = tenant.api(), b'{"calls": [' + b"0," * (2**21 - 10) + b"0]}"
    path = f"/runs/{api.post('/runs', json={'user': 'kim'}).json()['id']}/calls/batch"

    def work():
        for body in (zeros, zeros[:400_011] + b"0]}") * 20:  # the second is within JSON's limit
            answer = api.post(path, content=body, headers={"Content-Type": "application/json"})
            assert answer.is_client_error

    return work


def measure(stack, name, options):
    busy, other = stack.tenant(), stack.tenant()
    for tenant in (busy, other):
        tenant.labels(LABELS)
    work, bystander = ROWS[name](busy, options.scale), Agent(other, "ann", pause=0.02)
    for seconds in (1, IDLE_SECONDS):  # the first warms the server up
        with bystander.active():
            time.sleep(seconds)
    idle, start = bystander.p99, time.perf_counter()
    with bystander.active():
        work()
        eventually(lambda: bystander.times)
    ratio, most = bystander.p99 / idle, MOST[options.database]
    failed = sum(count for status, count in bystander.statuses.items() if status >= 400)
    report(
        f"{name}: {time.perf_counter() - start:.0f} s; p99 {bystander.p99:.0f} ms against "
        f"{idle:.0f} idle, {ratio:.1f} times (at most {most}); slowest of "
        f"{len(bystander.times):,}: {1000 * max(bystander.times):.0f} ms; {failed} failed",
        met=ratio <= most and not failed,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=MOST, default="sqlite")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=ROWS)
    options = parser.parse_args()
    with ExitStack() as cleanup:
        if options.database == "postgresql":
            cleanup.enter_context(running_services())
        stack = Stack(Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
        cleanup.enter_context(stack.cleanup)
        stack.start_server()
        stack.start_worker()
        for name in options.only:
            measure(stack, name, options)


if __name__ == "__main__":
    main()
    finish()
