"""The report that staff get of an erasure: what it removes, whose that is, and what stays."""

from collections.abc import Collection, Iterator
from typing import Any

from django.db.models.functions import Coalesce, Length

from agents import states
from agents.db.bulk import Among, chunks
from agents.models import Call, Source
from agents.tools import registry
from memory.erasure import row_redaction
from memory.erasure.reach import Reach
from memory.erasure.redaction import Redactor
from memory.models import Case, Record

EXAMPLES = 20  # the most ids listed for each kind of thing that stays
_DISTINCTIVE_CHARS = 16  # a shorter text can equal another by chance

STAYS = {
    "same_words": "Messages, fetches, calls and memories that had the same words from elsewhere, "
    "or repeat only a word or two. A source or a memory can be erased by its id.",
    "unchecked": "Imports into a shared namespace whose rows name no user, and other people's "
    "notes of a store that this user wrote to in calls that have expired. They may hold the "
    "user's words: read them, and erase those that do by id.",
    "stores": "Stores that were given the text. Remove it there too, or the next read brings it "
    "back.",
    "sent": "Calls that have sent the text. Their recipients keep it.",
    "case_targets": "Cases whose URL holds some of the words. They need it to keep working.",
    "backups": "Backups, and the transcripts that agents keep themselves.",
}

NOTHING_YET = {
    **dict.fromkeys(("sources", "calls", "snapshots", "records", "blotted", "cancelled"), 0),
    "others": dict.fromkeys(("users", "records", "blotted", "cancelled"), 0),
    "stays": [],
}


def of(reach: Reach) -> dict[str, Any]:
    """Count the user's own affected items and other people's, and list what stays."""
    waiting = Call.objects.filter(state__in=states.WAITING)
    altered = row_redaction.altered_calls(reach, waiting) | reach.calls | reach.unsupported_calls()
    owner = Coalesce("run__user", "namespace__user", "imported_for")
    whose: dict[str, list[Any]] = {
        "records": list(Record.objects.filter(Among(reach.records)).values_list(owner, flat=True)),
        "blotted": [copy.user for copy in reach.copies.values()],
        "cancelled": list(waiting.filter(Among(altered)).values_list("run__user", flat=True)),
    }
    others = {
        name: [user for user in users if user not in (reach.owner, None)]
        for name, users in whose.items()
    }
    return {
        "sources": len(reach.sources),
        "calls": len(reach.calls),
        "snapshots": len(reach.snapshots),
        **{name: len(users) - len(others[name]) for name, users in whose.items()},
        "others": {
            "users": len(set[str]().union(*others.values())),
            **{name: len(users) for name, users in others.items()},
        },
        "stays": [
            {"code": code, "description": STAYS[code], "count": len(ids), "examples": _first(ids)}
            for code, ids in _staying(reach).items()
            if ids or code == "backups"
        ],
    }


def _staying(reach: Reach) -> dict[str, set[str]]:
    labels = {tool.name: tool.effective_label for tool in registry.tools_of(reach.tenant_id)}
    calls = Call.objects.filter(Among([*reach.calls, *reach.copies_of("call")]), tool__in=labels)
    dispatched = calls.exclude(dispatched_at=None)
    ran = {id: labels[tool] for id, tool in dispatched.values_list("id", "tool")}
    cases = Case.objects.filter(tenant_id=reach.tenant_id, target_kind=Case.Target.URI)
    found_in = Redactor(reach.phrases).found
    return {
        "same_words": reach.kept | (set(_identical(reach)) - reach.taken - reach.copies.keys()),
        "unchecked": reach.unchecked,
        "stores": {store for label in ran.values() for store in label.writes},
        "sent": {id for id, label in ran.items() if label.sink_risk == "high"},
        "case_targets": {id for id, url in cases.values_list("id", "target") if found_in(url)},
        "backups": set(),
    }


def _identical(reach: Reach) -> Iterator[str]:
    """Yield the sources and records in the whole tenant with the same text as an erased one."""
    for model, column, taken in (
        (Source, "digest", reach.sources),
        (Record, "claim_key", reach.records),
    ):
        rows = model.objects.alias(chars=Length("text")).filter(chars__gte=_DISTINCTIVE_CHARS)
        # With `Among` for the keys, SQLite would read all of the tenant's records.
        for keys in chunks(set(rows.filter(Among(taken)).values_list(column, flat=True))):
            same = rows.filter(tenant_id=reach.tenant_id, **{f"{column}__in": keys})
            yield from same.values_list("id", flat=True)


def _first(ids: Collection[str]) -> list[str]:
    return sorted(ids)[:EXAMPLES]
