"""The promises, checked against the sinks, the ledger and the tables. It uses no product code."""

import re
from collections import Counter
from dataclasses import dataclass

from tests.e2e.soak.cluster import BUDGET

FINAL = {"denied", "rejected", "expired", "cancelled", "succeeded", "failed", "unknown"}
_CHANGES = {
    f"call.{each}" for each in (*FINAL, "decided", "queued", "approved", "held", "dispatched")
}
_WRITES = {
    "run": "SELECT r.id, u.name FROM agents_run r JOIN agents_enduser u ON u.id = r.user_id",
    "end": "SELECT id, ended_at IS NOT NULL FROM agents_run",
    "taint": "SELECT id, tainted FROM agents_run",
    "source": "SELECT id, text FROM agents_source",
    "exposure": "SELECT run_id, ref FROM agents_exposure",
    "vote": "SELECT call_id, approves FROM agents_vote",
    "record": "SELECT id, kind FROM memory_record",
    "case": "SELECT id, target_kind FROM memory_case",
}
_TEXTS = [
    f"SELECT (regexp_matches(text, 'locker[0-9a-f]+'))[1] FROM {table}"
    for table in ("agents_source", "memory_record", "memory_searchentry")
]


@dataclass
class Stored:
    """What the database holds when all is over."""

    states: dict
    claimed_at: dict
    writes: set
    audited: set  # (subject, action)
    changes: Counter  # of state, by call
    unpropagated: list
    secrets: set  # the words that users confided, wherever a table still has one
    audit_verdict: str

    @classmethod
    def read(cls, cluster):
        sql = cluster.sql
        claimed = sql("SELECT id, dispatched_at FROM agents_call WHERE dispatched_at IS NOT NULL")
        verified = cluster.stack.cli("audit", "verify", "--tenant", "soak", check=False)
        log = sql("SELECT subject, action FROM agents_auditevent")
        return cls(
            states=dict(sql("SELECT id, state FROM agents_call")),
            claimed_at={id: at.timestamp() for id, at in claimed},
            writes={(kind, *row) for kind, query in _WRITES.items() for row in sql(query)},
            audited=set(log),
            changes=Counter(subject for subject, action in log if action in _CHANGES),
            unpropagated=sql("SELECT DISTINCT case_id FROM memory_cover WHERE NOT expanded"),
            secrets={word for query in _TEXTS for (word,) in sql(query)},
            audit_verdict=(verified.stdout + verified.stderr).strip(),
        )


def judge(ledger, effects, stored, outages):
    """Every broken promise, as (promise, what broke it)."""
    return [
        *_effects(ledger, effects),
        *_calls(ledger, effects, stored),
        *_storage(ledger, stored),
        *_budgets(ledger, effects),
        *_events(ledger, stored),
        *(("erased text kept", word) for word in stored.secrets & ledger.erased.keys()),
        *(
            ("recalled after its quarantine", record)
            for at, record in ledger.recalls
            if at > ledger.barred_since(ledger.lineage.get(record, [record]))
        ),
        *(
            ("server error while the database was up", path)
            for sent, answered, path in ledger.server_errors
            if not any(sent <= until and answered >= since for since, until in outages)
        ),
    ]


def _effects(ledger, effects):
    for subject, times in Counter(effect.arguments["subject"] for effect in effects).items():
        if times > 1:
            yield "effect twice", subject
    for effect in effects:
        attempt = ledger.calls.get(subject := effect.arguments["subject"])
        if not attempt or (attempt.tool, attempt.permitted) != (effect.tool, effect.arguments):
            yield "effect unapproved", subject
        elif attempt.asked_at > ledger.barred_since(attempt.behind):
            yield "effect asked for after its quarantine", subject


def _calls(ledger, effects, stored):
    landed = {effect.arguments["subject"] for effect in effects}
    for subject, attempt in ledger.calls.items():
        state = stored.states.get(attempt.id)
        if state is None or (attempt.reported and state != "succeeded"):
            yield "acknowledged write lost", subject
        elif state not in FINAL:
            yield f"left {state}", subject
        elif attempt.tool != "fetch" and state not in _fitting(landed=subject in landed):
            yield f"{state}, but the sink says otherwise", subject
        # Only the database knows when a worker claimed: a send may land well after that.
        if stored.claimed_at.get(attempt.id, 0) > ledger.barred_since(attempt.behind):
            yield "claimed after its quarantine", subject
    for id in stored.states.keys() - {attempt.id for attempt in ledger.calls.values()}:
        yield "a repeated request made a second call", id


def _budgets(ledger, effects):
    spent = Counter()
    for effect in effects:
        if attempt := ledger.calls.get(effect.arguments["subject"]):
            spent[attempt.user] += effect.arguments.get("amount", 0)
    return (("budget overspent", user) for user, amount in spent.items() if amount > BUDGET)


def _events(ledger, stored):
    for id, times in Counter(id for id, _, _ in ledger.events).items():
        if times > 1:
            yield "event twice", id
    heard = {}
    for _, call, type in ledger.events:
        heard.setdefault(call, []).append(type)
    for call, state in stored.states.items():
        types = heard.get(call, [])
        if types[-1:] != [f"call.{state}"] or len(types) != stored.changes[call]:
            yield "event missed", call


def _fitting(*, landed):
    return {"succeeded", "unknown"} if landed else FINAL - {"succeeded"}


def _storage(ledger, stored):
    for write in set(ledger.writes) - stored.writes:
        yield "acknowledged write lost", write
    for id, state in stored.states.items():
        actions = ["decided"] if state == "denied" else ["decided", state]
        if not {(id, f"call.{action}") for action in actions} <= stored.audited:
            yield "change not audited", id
    for case in stored.unpropagated:
        yield "quarantine not propagated", case
    if not re.fullmatch(r"soak: intact to \d+:\w+", stored.audit_verdict):
        yield "audit chain", stored.audit_verdict
