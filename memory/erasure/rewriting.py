"""Blotting erased words out of rows that otherwise stay."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from django.db.models import F, QuerySet

from agents import access, audit
from agents.actors import Actor
from agents.db.bulk import chunks
from agents.gate import urls
from agents.models import Call, Edit, EndUser, KnownUrl, Plan, Reader, Run, Source, Vote
from agents.text import digest, strings
from memory.erasure import wiping
from memory.erasure.reach import Reach
from memory.erasure.redaction import Phrases, Redactor
from memory.erasure.texts import RECORD_COLUMNS
from memory.erasure.wording import Strength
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

Blot = Callable[[Any], Any]


def copies(actor: Actor, reach: Reach) -> None:
    """Blot each row in `reach.copies`."""
    changed = altered_calls(reach, Call.objects.all())
    _cut_uris(reach, changed | reach.calls)
    for id, copy in reach.copies.items():
        match id.partition("_")[0]:
            case "src":
                _source(Source.objects.get(id=id), copy.blot, reach)
            case "call":
                _call(id, copy.blot)
            case "snp":
                _blot(Snapshot.objects.filter(id=id), copy.blot, "name", "state")
            case "run":
                _blot(Run.objects.filter(id=id), copy.blot, "task", "plan_values")
                _blot(Reader.objects.filter(run=id), copy.blot, "schema", "fields")
            case "pln":
                _blot(Plan.objects.filter(id=id), copy.blot, "arguments")
    for ids in chunks(reach.copies_of("mem"), index.BATCH):
        records({id: reach.copies[id].blot for id in ids})
    wiping.end_plans(reach.copies_of("pln"))
    wiping.void_calls(actor, changed)


def altered_calls(reach: Reach, among: QuerySet[Call]) -> set[str]:
    """Those of the calls whose arguments or content lose words, and not only a receipt or edit."""
    return {
        id
        for ids in chunks(reach.copies_of("call"))
        for id, *sent in among.filter(id__in=ids).values_list("id", "arguments", "content")
        if reach.copies[id].blot.found(sent)
    }


def staff_notes(actor: Actor, reach: Reach) -> None:
    """Staff may have pasted the words, or an erased user's name, into any note of theirs."""
    words, name = Redactor(reach.phrases), _name_blotter(actor, reach)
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
        _blot(rows.exclude(**{column: ""}), lambda text: name(text, words(text)), column)

    def in_evidence(receipt: dict[str, Any]) -> dict[str, Any]:
        if isinstance(text := receipt.get("evidence"), str):
            return {**receipt, "evidence": name(text, words(text))}
        return receipt

    _blot(calls.filter(receipt__contains="settled_by"), in_evidence, "receipt")


def _name_blotter(actor: Actor, reach: Reach) -> Callable[[str, str], str]:
    """A function from a note and its blotted form to that form without the erased user's name.

    A longer name of another user's stays whole: erasing "alice" leaves "alice.wong".
    """
    blot = Redactor(Phrases((form, Strength.PART) for form in reach.user_name))
    users = access.in_tenant(EndUser, actor).exclude(id=reach.owner)
    names = users.values_list("name", flat=True).iterator() if reach.user_name else ()
    longer = "|".join(re.escape(name) for name in names if blot.found(name))

    def without_name(note: str, blotted: str) -> str:
        left = blot.text(blotted)
        for found in re.finditer(rf"(?<!\w)(?:{longer})(?!\w)", note) if longer else ():
            left = left[: found.start()] + found[0] + left[found.end() :]
        return left

    return without_name


def _cut_uris(reach: Reach, call_ids: set[str]) -> None:
    """The URI that a call fetched is a copy of its arguments. A case can still find the source."""
    for calls in chunks(call_ids):
        rows = Source.objects.filter(call__in=calls).exclude(uri__startswith="pratique:")
        for id, uri, origin, call, arguments in rows.values_list(
            "id", "uri", "origin", "call", "call__arguments"
        ):
            copy = reach.copies.get(call)
            if copy.blot.found(uri) if copy else uri in strings(arguments):
                Source.objects.filter(id=id).update(uri=origin or "pratique:erased")


def _source(source: Source, blot: Redactor, reach: Reach) -> None:
    left = blot.text(source.text, reach.passages.get(source.id, ()))
    if source.digest == digest(source.text):  # a plain digest would confirm a guess at the blots
        source.digest = audit.keyed(source.digest)
    gone = set(urls.typed_in(source.text)) - set(urls.typed_in(left))
    for digests in chunks(map(digest, gone)):
        KnownUrl.objects.filter(source=source, digest__in=digests).delete()
    if not source.uri.startswith("pratique:") and blot.found(source.uri):
        source.uri = source.origin or "pratique:erased"
    source.text = left
    source.save(update_fields=["text", "digest", "uri"])


def _call(id: str, blot: Redactor) -> None:
    columns = ("arguments", "content", "as_written", "receipt", "reason")
    _blot(Call.objects.filter(id=id), blot, *columns)
    _blot(Edit.objects.filter(call=id), blot, "before", "after")
    _blot(Vote.objects.filter(call=id), blot, "reason")
    _blot(Reconciliation.objects.filter(call=id), blot, "evidence")
    # A vote on an earlier version has a plain digest of what an edit took out.
    Vote.objects.filter(call=id, version__lt=F("call__version")).update(digest="")


def records(blots: Mapping[str, Blot]) -> None:
    """Blot records, by id. Each is indexed anew, so no term or vector of the words is left."""
    ids = list(blots)
    indexed = dict(SearchEntry.objects.filter(record_id__in=ids).values_list("record_id", "text"))
    entries = []
    for record in Record.objects.filter(id__in=ids):
        blot = blots[record.id]
        for column in RECORD_COLUMNS:
            setattr(record, column, blot(getattr(record, column)))
        for claim in record.claims:
            claim.update(text=blot(claim["text"]), caveats=blot(claim["caveats"]))
        record.save(update_fields=[*RECORD_COLUMNS, "claims"])
        entries.append((record, blot(indexed.get(record.id, record.text))))
    index.remove(ids)
    index.add(entries)


def _blot(rows: QuerySet[Any], blot: Blot, *columns: str) -> None:
    for id, *values in rows.values_list("pk", *columns):
        if (left := [blot(value) for value in values]) != values:
            rows.model.objects.filter(pk=id).update(**dict(zip(columns, left, strict=True)))
