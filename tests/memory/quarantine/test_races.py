"""Writers, readers and claimers against 200 quarantines, on a real server and worker."""

import json
import random
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import redis
from django.db import connection

from tests.support.cast import LABELS, MAIL

pytestmark = pytest.mark.postgresql

QUARANTINES = 200
LINEAGE = """
    import json
    from agents.models import Call, Exposure, Run
    from memory.eligibility.quarantines import Quarantines
    from memory.models import Citation, Cover, Record
    ids = list(Record.objects.values_list("id", flat=True))
    print(json.dumps({name: list(rows) for name, rows in {
        "cites": Citation.objects.values_list("record_id", "ref"),
        "seen": Exposure.objects.values_list("run_id", "position", "ref"),
        "written": Record.objects.filter(follows_seen=True).values_list("id", "run_id", "position"),
        "blocked": Quarantines.of(actor.tenant_id).blocked(ids),
        "covered": Cover.objects.values_list("ref", flat=True),
        "paused": Run.objects.exclude(paused_at=None).values_list("id", flat=True),
        "waiting": Call.objects.filter(state__in=["queued", "approved"]).values_list("run_id"),
    }.items()}))
"""
UNCOUNTED_WRITES = """
    from agents.models import StoreTotal, StoreWrite
    writes = StoreWrite.objects.filter(tenant=actor.tenant_id).values_list("count", flat=True)
    print(sum(writes) - StoreTotal.objects.get(tenant=actor.tenant_id).count)
"""


class Refused(Exception):
    pass


def post(api, path, **body):
    response = api.post(path, json=body)
    assert response.status_code in (200, 201, 409), response.text
    if response.status_code == 409 or response.json().get("decision") in ("deny", "refused"):
        raise Refused
    return response.json()


class Traffic:
    """Notes when each request began, to compare with when each quarantine had returned."""

    def __init__(self, tenant):
        self.agent, self.reviewer, self.security = map(
            tenant.api, ["agent", "reviewer", "security"]
        )
        self.records, self.fresh, self.granted, self.claimed = [], [], [], []
        self.opened, self.done = {}, threading.Event()

    def repeat(self, job, seed):
        dice = random.Random(seed)
        while not self.done.is_set():
            with suppress(Refused):
                job(f"/runs/{post(self.agent, '/runs', user='kim')['id']}", dice)

    def recall(self, run, dice):
        began, ids = time.monotonic(), dice.choices(self.records[-12:] or ["none"], k=3)
        found = [each["id"] for each in post(self.agent, f"{run}/recall", ids=ids)["records"]]
        self.granted += [(began, id) for id in found]
        return found

    def store(self, run, **fields):
        began, id = time.monotonic(), post(self.agent, f"{run}/memories", **fields)["record"]["id"]
        self.granted.append((began, id))
        self.records.append(id)
        self.fresh.append(id)

    def write(self, run, dice):
        texts = [f"Fact {dice.random()}." for _ in range(3)]
        source = post(self.agent, f"{run}/messages", author="outsider", text=" ".join(texts))
        self.fresh.append(source["source"])
        self.store(run, kind="observation", source=source["source"], passage=texts[0])
        if parents := self.recall(run, dice):
            self.store(run, kind="summary", claims=[{"text": texts[1], "parents": parents}])
        self.store(run, kind="observation", source=source["source"], passage=texts[2])

    def claim(self, run, dice):
        if seen := self.recall(run, dice):
            call = post(self.agent, f"{run}/calls", tool="send_email", arguments=MAIL)["id"]
            post(self.reviewer, f"/calls/{call}/review", verdict="approve", version=1)
            began = time.monotonic()
            post(self.agent, f"/calls/{call}/claim")
            self.granted += [(began, id) for id in seen]
            self.claimed.append(call)

    def quarantine(self, ref):
        kind = "record" if ref.startswith("mem_") else "source"
        post(self.security, "/quarantines", reason="Race", **{kind: ref})
        self.opened.setdefault(ref, time.monotonic())

    def unfinished(self):
        cases = self.security.get("/quarantines", params={"limit": QUARANTINES}).json()
        return [case for case in cases["quarantines"] if not case["propagated"]]


def fell_at(lineage, opened):
    """For all that descends from a quarantine, when the first such quarantine had returned."""
    children = defaultdict(list)
    for record, ref in lineage["cites"]:
        children[ref].append(record)
    for run, at, ref in lineage["seen"]:
        children[ref] += [id for id, by, since in lineage["written"] if by == run and since >= at]
    fallen = {}
    for root, moment in opened.items():
        waiting = [root]
        while waiting:
            if (ref := waiting.pop()) not in fallen:
                fallen[ref] = moment
                waiting += children[ref]
    return fallen


def test_postgresql_does_not_compile_a_walk_before_each_decision(db):
    with connection.cursor() as cursor:
        cursor.execute("SHOW jit")
        assert cursor.fetchone() == ("off",)


def test_nothing_that_descends_from_a_quarantine_stays_eligible(make_stack, eventually):
    stack = make_stack()
    tenant = stack.tenant()
    tenant.labels(LABELS)
    traffic, dice = Traffic(tenant), random.Random(0)
    jobs = [traffic.write] * 3 + [traffic.recall, traffic.claim, traffic.claim]

    with ThreadPoolExecutor(len(jobs)) as pool:
        running = [pool.submit(traffic.repeat, job, seed) for seed, job in enumerate(jobs)]
        try:
            for n in range(QUARANTINES):
                eventually(lambda: len(traffic.fresh) > 4, timeout=120)
                traffic.quarantine(traffic.fresh.pop(-dice.randint(1, 5)))
                if n == 60:
                    stack.kill_worker()
                if n == 100:  # every message about the last forty is lost
                    assert traffic.unfinished()
                    with redis.Redis.from_url(stack.env["REDIS_URL"]) as broker:
                        broker.flushdb()
                    stack.start_worker()
                if n == 180:
                    stack.kill_worker()
        finally:
            traffic.done.set()
        for each in running:
            each.result()

    before = json.loads(tenant.python(LINEAGE))
    fallen = fell_at(before, traffic.opened)
    assert set(before["blocked"]) == {ref for ref in fallen if ref.startswith("mem_")}
    assert [id for began, id in traffic.granted if began > fallen.get(id, began)] == []
    assert traffic.claimed
    assert len(fallen) > len(traffic.opened) == QUARANTINES

    with redis.Redis.from_url(stack.env["REDIS_URL"]) as broker:
        broker.flushdb()
    stack.start_worker()
    eventually(lambda: not traffic.unfinished(), timeout=180)
    after = json.loads(tenant.python(LINEAGE))
    fallen = fell_at(after, traffic.opened)
    exposed = {run for run, _, ref in after["seen"] if ref in fallen}
    assert (set(after["covered"]), set(after["paused"])) == (set(fallen), exposed)
    assert not exposed & {run for (run,) in after["waiting"]}
    assert "Traceback" not in stack.log


def test_users_who_share_a_store_never_deadlock_or_read_past_a_quarantine(stack, eventually):
    tenant = stack.tenant()
    tenant.labels(LABELS)
    agent, security = tenant.api("agent"), tenant.api("security")
    post(security, "/quarantines", reason="Standing", origin="https://elsewhere.test")
    writers, reads, done = [], [], threading.Event()

    def use(run, tool, output="ok"):
        call = post(agent, f"/runs/{run}/calls", tool=tool)["id"]
        return post(agent, f"/calls/{call}/result", output=output)["source"]

    def work(user):
        while not done.is_set():
            head = post(agent, "/runs", user=user)["id"]
            run = post(agent, "/runs", user=user, parent=head)["id"]
            with suppress(Refused):
                page = use(run, "read_inbox", f"A page that only {run} has read.")
                use(run, "draft_email")
                writers.append(page)
                began = time.monotonic()
                use(run, "read_drafts")
                reads.append((began, head))
                use(run, "draft_email")

    with ThreadPoolExecutor(6) as pool:
        running = [pool.submit(work, f"user-{n}") for n in range(6)]
        try:
            eventually(lambda: len(reads) > 18 or any(each.done() for each in running), timeout=60)
            case = post(security, "/quarantines", reason="Race", source=writers[0])["id"]
            opened, written = time.monotonic(), len(writers)
            eventually(lambda: security.get(f"/quarantines/{case}").json()["propagated"])
            enough = max(written + 12, len(writers) + 6)  # some reads come after the tracing
            eventually(lambda: len(writers) > enough or any(e.done() for e in running), timeout=60)
        finally:
            done.set()
        for each in running:
            each.result()

    assert max(reads)[0] < opened
    assert {agent.get(f"/runs/{run}").json()["state"] for _, run in reads} == {"paused"}
    assert int(tenant.python(UNCOUNTED_WRITES)) == 0
    assert "Traceback" not in stack.log
