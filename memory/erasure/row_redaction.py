"""Redacting erased words in rows that otherwise stay."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from django.db.models import F, QuerySet

from agents import access, audit
from agents.actors import Actor
from agents.db.bulk import Among, chunks
from agents.gate import urls
from agents.models import Call, Edit, EndUser, KnownUrl, Plan, Reader, Run, Source, Vote
from agents.text import digest, strings
from memory.erasure import wiping
from memory.erasure.phrase_rules import Strength
from memory.erasure.reach import Reach
from memory.erasure.redaction import Phrases, Redactor
from memory.erasure.stored_text import RECORD_COLUMNS
from memory.models import (
    Case,
    Dispute,
    Import,
    Reconciliation,
    Record,
    Ruling,
    SearchEntry,
    Snapshot,
)
from memory.search import index

Redact = Callable[[Any], Any]


def copies(actor: Actor, reach: Reach) -> None:
    """Redact each row in `reach.copies`, and stop the calls and plans that this changes."""
    changed = altered_calls(reach, Call.objects.all())
    _cut_uris(reach, changed | reach.calls)
    for id, copy in reach.copies.items():
        match id.partition("_")[0]:
            case "src":
                _source(Source.objects.get(id=id), copy.redactor, reach)
            case "call":
                _call(id, copy.redactor)
            case "snp":
                _redact(Snapshot.objects.filter(id=id), copy.redactor, "name", "state")
            case "run":
                _redact(Run.objects.filter(id=id), copy.redactor, "task", "plan_values", "metadata")
                _redact(Reader.objects.filter(run=id), copy.redactor, "schema", "fields")
            case "pln":
                _redact(Plan.objects.filter(id=id), copy.redactor, "arguments")
                # A redacted plan is no longer the plan that was declared, so use it up.
                Plan.objects.filter(id=id).update(uses=F("used"))
    for ids in chunks(reach.copies_of("mem"), index.BATCH):
        records({id: reach.copies[id].redactor for id in ids})
    wiping.void_calls(actor, changed)


def altered_calls(reach: Reach, among: QuerySet[Call]) -> set[str]:
    """Return the calls whose arguments or content lose words, not just a receipt or an edit."""
    rows = among.filter(Among(reach.copies_of("call"))).values_list("id", "arguments", "content")
    return {id for id, *sent in rows.iterator() if reach.copies[id].redactor.found(sent)}


def staff_notes(actor: Actor, reach: Reach) -> None:
    """Redact staff's notes, into which they may have pasted the words or an erased user's name."""
    words, name = Redactor(reach.phrases), _name_redactor(actor, reach)
    calls = access.in_tenant(Call, actor)
    notes: list[tuple[QuerySet[Any], str]] = [
        (access.in_tenant(Case, actor), "reason"),
        (access.in_tenant(Ruling, actor), "reason"),
        (access.in_tenant(Ruling, actor), "evidence"),
        (access.in_tenant(Reconciliation, actor), "evidence"),
        (access.in_tenant(Record, actor), "evidence"),
        (access.in_tenant(Dispute, actor), "evidence"),
        (access.in_tenant(Import, actor), "file_name"),
        (access.in_tenant(Vote, actor), "reason"),
        (calls.filter(state=Call.State.REJECTED), "reason"),  # it repeats the vote's
    ]
    for rows, column in notes:
        _redact(rows.exclude(**{column: ""}), lambda text: name(text, words(text)), column)

    def in_evidence(receipt: dict[str, Any]) -> dict[str, Any]:
        if isinstance(text := receipt.get("evidence"), str):
            return {**receipt, "evidence": name(text, words(text))}
        return receipt

    _redact(calls.filter(receipt__contains="settled_by"), in_evidence, "receipt")


def _name_redactor(actor: Actor, reach: Reach) -> Callable[[str, str], str]:
    """Return a function that takes a note and its redacted form, and redacts the user's name too.

    Another user's longer name stays whole: erasing "alice" leaves "alice.wong".
    """
    redactor = Redactor(Phrases((form, Strength.PART) for form in reach.user_name))
    users = access.in_tenant(EndUser, actor).exclude(id=reach.owner)
    names = users.values_list("name", flat=True).iterator() if reach.user_name else ()
    longer = "|".join(re.escape(name) for name in names if redactor.found(name))

    def without_name(note: str, redacted: str) -> str:
        left = redactor.text(redacted)
        for found in re.finditer(rf"(?<!\w)(?:{longer})(?!\w)", note) if longer else ():
            left = left[: found.start()] + found[0] + left[found.end() :]
        return left

    return without_name


def _cut_uris(reach: Reach, call_ids: set[str]) -> None:
    """Cut to its origin each URI that repeats erased arguments. Cases still find the source."""
    sources = Source.objects.filter(Among(call_ids, "call")).exclude(uri__startswith="pratique:")
    rows = sources.values_list("id", "uri", "origin", "call", "call__arguments")
    for id, uri, origin, call, arguments in rows.iterator(20):
        copy = reach.copies.get(call)
        if copy.redactor.found(uri) if copy else uri in strings(arguments):
            Source.objects.filter(id=id).update(uri=origin or "pratique:erased")


def _source(source: Source, redactor: Redactor, reach: Reach) -> None:
    left = redactor.text(source.text, reach.passages.get(source.id, ()))
    if source.has_plain_digest:  # a plain digest would confirm a guess at the text
        source.digest = audit.keyed(source.digest)
    gone = set(urls.typed_in(source.text)) - set(urls.typed_in(left))
    KnownUrl.objects.filter(Among(map(digest, gone), "digest"), source=source).delete()
    if not source.uri.startswith("pratique:") and redactor.found(source.uri):
        source.uri = source.origin or "pratique:erased"
    source.text, source.masked = left, None  # not yet known, so the worker looks again
    source.save(update_fields=["text", "digest", "uri", "masked"])


def _call(id: str, redactor: Redactor) -> None:
    columns = ("arguments", "defaults", "content", "as_written", "receipt", "reason")
    _redact(Call.objects.filter(id=id), redactor, *columns)
    _redact(Edit.objects.filter(call=id), redactor, "before", "after")
    _redact(Vote.objects.filter(call=id), redactor, "reason")
    _redact(Reconciliation.objects.filter(call=id), redactor, "evidence")
    # A vote on an earlier version holds a plain digest of arguments that an edit removed.
    Vote.objects.filter(call=id, version__lt=F("call__version")).update(digest="")


def records(redactors: Mapping[str, Redact]) -> None:
    """Redact records by id, and index them again so that no term or vector of the words is left."""
    ids = list(redactors)
    indexed = dict(SearchEntry.objects.filter(record_id__in=ids).values_list("record_id", "text"))
    entries = []
    for record in Record.objects.filter(id__in=ids):
        redactor = redactors[record.id]
        for column in (*RECORD_COLUMNS, "about"):
            setattr(record, column, redactor(getattr(record, column)))
        for claim in record.claims:
            claim.update(text=redactor(claim["text"]), caveats=redactor(claim["caveats"]))
        record.save(update_fields=[*RECORD_COLUMNS, "about", "claims"])
        entries.append((record, redactor(indexed.get(record.id, record.text))))
    index.remove(ids)
    index.add(entries)


def _redact(rows: QuerySet[Any], redactor: Redact, *columns: str) -> None:
    for id, *values in rows.values_list("pk", *columns):
        if (left := [redactor(value) for value in values]) != values:
            rows.model.objects.filter(pk=id).update(**dict(zip(columns, left, strict=True)))
