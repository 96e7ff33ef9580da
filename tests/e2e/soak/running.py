"""One soak, from an empty database to the evidence."""

import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tests.e2e.soak.cluster import FAULTS, PATIENCE, Cluster
from tests.e2e.soak.judge import FINAL, Stored, judge
from tests.e2e.soak.ledger import Ledger
from tests.e2e.soak.sinks import Sinks
from tests.e2e.soak.traffic import SENDERS, Api, Refused, Task
from tests.support.waiting import eventually

HARNESSES = 8


class Soak:
    def __init__(self, cleanup, folder, *, seed, say=print):
        self.seed, self.say = seed, say
        self.ledger, self.sinks, self.faults = Ledger(), Sinks(cleanup), Counter()
        self.cluster = Cluster(cleanup, folder, self.sinks)
        self._reader = Api(self.cluster, self.ledger)
        self._numbers, self._over = itertools.count(), threading.Event()

    def run(self, *, calls, rounds):
        """At least `calls` calls, with each kind of fault `rounds` times among them."""
        dice, began = random.Random(self.seed), time.monotonic()
        faults = dice.sample(FAULTS * rounds, len(FAULTS) * rounds)
        moments = sorted(dice.sample(range(calls // 20, calls * 9 // 10), len(faults)))
        with ThreadPoolExecutor(HARNESSES + 1) as pool:
            self._harnesses = [pool.submit(self._play) for _ in range(HARNESSES)]
            self._harnesses.append(pool.submit(self._follow))
            try:
                for moment, fault in zip(moments, faults, strict=True):
                    self._reach(moment)
                    self.say(f"Call {len(self.ledger.calls):,}: {fault.__name__}")
                    fault(self.cluster, dice)
                    self.faults[fault.__name__] += 1
                    self._see_work_go_on()
                self._reach(calls)
            finally:
                self._over.set()
                for harness in self._harnesses:
                    harness.result()
        with suppress(AssertionError):  # the judge names whatever is left
            eventually(self._settled, timeout=PATIENCE, interval=0.5)
        self._reader.read_events()
        self.stored = Stored.read(self.cluster)
        self.seconds = time.monotonic() - began

    def findings(self):
        return judge(self.ledger, self.sinks.effects, self.stored, self.cluster.outages)

    def figures(self):
        ledger, calls = self.ledger, self.ledger.calls.values()
        barred = [each for each in calls if each.behind & ledger.quarantined.keys()]
        landed = {effect.arguments["subject"] for effect in self.sinks.effects}
        return {
            "calls": Counter(each.tool for each in calls),
            "states": Counter(self.stored.states.values()),
            "verdicts": Counter(each.verdict for each in calls if each.verdict),
            "rules": Counter(each.rule for each in calls if each.rule),
            "erasures": Counter(ledger.erased.values()),
            "events": Counter(type for _, _, type in ledger.events),
            "faults": self.faults,
            "effects": Counter(effect.tool for effect in self.sinks.effects),
            "unknown": Counter(
                "took effect" if subject in landed else "did not"
                for subject, each in ledger.calls.items()
                if self.stored.states.get(each.id) == "unknown"
            ),
            "acknowledged writes": Counter(kind for kind, *_ in ledger.writes),
            "calls behind a quarantine": Counter(
                "claimed before it" if each.id in self.stored.claimed_at else "never claimed"
                for each in barred
            ),
            "repeated requests": Counter(
                {"no answer": len(ledger.unanswered), "5xx": len(ledger.server_errors)}
            ),
            "replayed answers": Counter(path.rpartition("/")[2] for path in ledger.replays),
        }

    def _play(self):
        api = Api(self.cluster, self.ledger)
        while not self._over.is_set():
            Task(api, self.seed, next(self._numbers)).play()

    def _follow(self):
        while not self._over.wait(0.5):
            self._reader.read_events()

    def _reach(self, calls):
        while len(self.ledger.calls) < calls:
            for harness in self._harnesses:
                if harness.done():
                    harness.result()
            time.sleep(0.02)

    def _see_work_go_on(self):
        """Every process is back, and a call made since has taken effect through each executor."""
        earlier, start = set(self.ledger.calls.copy()), len(self.sinks.effects)
        eventually(self.cluster.healthy, timeout=PATIENCE, interval=0.3)

        def executors():
            new = self.sinks.effects[start:]
            return {each.tool for each in new if each.arguments["subject"] not in earlier}

        eventually(lambda: executors() == set(SENDERS), timeout=PATIENCE)

    def _settled(self):
        """A held call waits for a person, who rejects it. All else must end by itself."""
        api, sql = Api(self.cluster, self.ledger), self.cluster.sql
        for id, version in sql("SELECT id, version FROM agents_call WHERE state = 'held'"):
            with suppress(Refused):
                api.post("reviewer", f"/calls/{id}/review", verdict="reject", version=version)
        return (
            {state for (state,) in sql("SELECT DISTINCT state FROM agents_call")} <= FINAL
            and not sql("SELECT 1 FROM memory_cover WHERE NOT expanded LIMIT 1")
            and not sql("SELECT 1 FROM memory_case WHERE rebuild_after IS NOT NULL LIMIT 1")
            and not sql("SELECT 1 FROM agents_auditevent WHERE sequence IS NULL LIMIT 1")
        )
