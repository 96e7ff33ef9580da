"""Working out which rows an erasure wipes and which it redacts. Nothing here changes a row."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from django.db.models import Count, Q, QuerySet

from agents import audit, limits
from agents.db.bulk import Among
from agents.models import Call, EndUser, Exposure, Run, Source
from agents.runs.exposures import exposed
from agents.states import WAITING
from memory import attributes
from memory.erasure import citations, other_facts, paraphrases, phrase_rules, stored_text
from memory.erasure.copy_search import Copy, Search
from memory.erasure.redaction import Phrases, Redactor, texts_in
from memory.erasure.stored_text import Origin, Texts
from memory.models import Record, SearchEntry, Snapshot
from memory.rules.authority import USER
from memory.rules.passages import Span

_RECIPIENT_ARGUMENTS = ("to", "cc", "bcc", "recipient", "recipients")
_ALWAYS = datetime.min.replace(tzinfo=UTC)


@dataclass
class Reach:
    tenant_id: str
    owner: str | None  # the user whose text it is. None for a procedure by staff, for example
    phrases: Phrases
    user_name: Collection[str] = ()  # the phrases of an erased user's name
    whole_user: bool = False  # the owner is erased

    # Rows that are erased whole.
    sources: set[str] = field(default_factory=set)
    records: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    snapshots: set[str] = field(default_factory=set)
    named: set[str] = field(default_factory=set)  # records that are not to be rebuilt
    runs: set[str] = field(default_factory=set)  # an erased user's: they end, and lose their tasks

    # Rows that lose only the erased words, and rows that hold the same words but stay.
    copies: dict[str, Copy] = field(default_factory=dict)
    passages: dict[str, list[Span]] = field(default_factory=dict)  # of the named records, by source
    kept: set[str] = field(default_factory=set)
    unchecked: set[str] = field(default_factory=set)  # rows that may be the erased user's, but stay
    search: Search | None = None

    @property
    def taken(self) -> set[str]:
        return self.sources | self.records | self.calls | self.snapshots

    def copies_of(self, prefix: str) -> list[str]:
        """Return the ids of the rows to redact that have this id prefix."""
        return [id for id in self.copies if id.startswith(f"{prefix}_")]

    def unsupported_calls(self) -> set[str]:
        """Return the waiting calls that rely on an erased record, and so can never run."""
        waiting = Call.objects.filter(tenant_id=self.tenant_id, state__in=WAITING)
        rows = waiting.exclude(support=[]).values_list("id", "support")
        return {id for id, support in rows if not self.records.isdisjoint(support)}

    def take(self, sources: Collection[str] = (), records: Collection[str] = ()) -> None:
        """Mark these rows, and every record that cites them, to be erased whole."""
        self.sources.update(sources)
        self.records.update(records)
        self.records |= citations.descendants([*sources, *records])

    def find_copies(self, owner: str | None, *, also: Q, skip: Collection[str] = ()) -> None:
        """Run a `Search`. For an erased user `owner` is None, as all their text goes whole."""
        search = Search(Texts(self.tenant_id), self.phrases, owner, self.taken, self.passages)
        search.not_secret = self._correspondents()
        search.run(also=also, skip=skip)
        self.search = search
        self._note_copies(search)

    def take_users_rows(self) -> None:
        """Mark all that the owner's runs read and wrote, and the records kept for them."""
        user, records = self.owner, Record.objects.filter(tenant_id=self.tenant_id)
        self.runs = _ids(Run.objects.filter(user=user))
        self.named = _ids(records.filter(namespace__user=user))
        self.calls = _ids(Call.objects.filter(run__user=user))
        self.snapshots = _ids(Snapshot.objects.filter(run__user=user))
        written = _ids(Record.objects.filter(run__user=user))
        without_run = _ids(_without_run(self.tenant_id, user))
        self.take(_ids(Source.objects.filter(run__user=user)), without_run | written)

    def catch_up(self) -> "Reach":
        """Add what was written since the search, and return the new rows with all the copies.

        The search remembers the rows that it has read, so it works after they have been erased.
        """
        kinds = ("sources", "records", "calls", "snapshots", "runs")
        before = {kind: set(getattr(self, kind)) for kind in kinds}
        if self.whole_user:
            self.take_users_rows()
        self.take(self.sources, self.records)
        if self.search:
            self.search.run_again(skip=self.runs)
            self._note_copies(self.search)
        new: dict[str, Any] = {kind: getattr(self, kind) - before[kind] for kind in kinds}
        return replace(self, **new)

    def _note_copies(self, search: Search) -> None:
        self.copies = {id: copy for id, copy in search.copies.items() if id not in self.records}
        self.take(records=set(self._ruined_records()))
        taken = self.taken
        self.copies = {id: copy for id, copy in self.copies.items() if id not in taken}
        self.kept = search.kept - taken

    def _correspondents(self) -> set[str]:
        """Return the phrases of the user's recipients, to whom other people write too."""
        calls = Call.objects.filter(run__user=self.owner, arguments__contains="@")
        found = {
            phrase
            for arguments in calls.values_list("arguments", flat=True).iterator(20)
            for name in _RECIPIENT_ARGUMENTS
            for text in _values(arguments.get(name))
            for phrase, _ in phrase_rules.of_text(text)
        }
        return found.difference(self.user_name)

    def _ruined_records(self) -> Iterator[str]:
        """Yield the records that redaction would leave wordless or with a changed typed field."""
        rows = Record.objects.filter(Among(self.copies_of("mem")))
        columns = ("id", "text", "subject", "value", "scope", "conditions")
        for id, text, *fields in rows.values_list(*columns).iterator():
            redactor = self.copies[id].redactor
            if redactor.found(fields) or not any(phrase_rules.words_in(redactor.text(text))):
                yield id


def of_record(record: Record, *, forgetting: bool = False) -> Reach:
    """Reach a record with its repeats and earlier versions, but not another user's.

    The user's own `forgetting` spares their other facts, but takes the record's secrets from them.
    """
    writer = record.run.user_id if record.run else None
    owner: str | None = record.namespace.user_id or record.imported_for_id or writer
    own = Record.objects.filter(namespace_id=record.namespace_id)
    if record.namespace.shared and record.kind != Record.Kind.PROCEDURE:
        nobodys = Q(run=None, imported_for=None)
        own = own.filter(nobodys | Q(run__user=owner) | Q(imported_for=owner) if owner else nobodys)
    alike = own.filter(claim_key=record.claim_key)
    named = new = other_facts.repeats(record, alike) if forgetting else _ids(alike)
    while new := _ids(own.filter(Among(new, "superseded_by"))) - named:
        named = named | new
    rows = list(Record.objects.filter(Among(named)))
    said = [text for each in rows for text in _words_of(each)]
    phrases = Phrases(chain(*map(phrase_rules.of_value, said)))
    if forgetting:
        if record.authority == USER or record.batch:  # a page's numbers are not their secrets
            phrases.add(chain(*map(phrase_rules.of_secrets, said)))
        spared = set(other_facts.sentences(own, rows, phrases))
        phrases = Phrases(phrases.strength.items(), spared)
    reach = Reach(record.tenant_id, owner, phrases, named=named)
    for each in rows:
        if each.source_id and each.passage_end:
            span = (each.passage_start, each.passage_end)
            reach.passages.setdefault(each.source_id, []).append(span)
    reach.calls = {each.call_id for each in rows if each.call_id}
    reach.take(records=named)
    reach.take(records=paraphrases.of(owner, [*reach.records, *reach.passages], said))
    reach.find_copies(owner, also=Q(namespace_id=record.namespace_id) | _in_namespace_of(owner))
    return reach


def of_source(source: Source) -> Reach:
    """Reach a source, its user's other copies of it, and the calls that fetched them."""
    owner, same = source.run.user_id, Q(id=source.id)
    if not source.uri.startswith("pratique:"):
        same |= Q(uri_key=source.uri_key)
    digests = [source.digest, audit.keyed(source.digest)]  # an expired copy keeps the latter
    copies = Source.objects.filter(tenant_id=source.tenant_id, digest__in=digests, run__user=owner)
    if len(source.text) < limits.DISTINCTIVE_CHARS:  # not every "ok" is a copy of this one
        copies = copies.filter(same)
    reach = Reach(source.tenant_id, owner, Phrases(phrase_rules.of_value(source.text)))
    reach.calls = _ids(copies.exclude(call=None), "call")
    reach.take(sources=_ids(copies))
    reach.take(records=paraphrases.of(owner, reach.sources | reach.records, [source.text]))
    reach.find_copies(owner, also=_in_namespace_of(owner))
    return reach


def of_user(user: EndUser) -> Reach:
    """Reach all that a user's runs read and wrote, their namespace, and rows imported for them."""
    runs = _ids(Run.objects.filter(user=user))
    without_run = _without_run(user.tenant_id, user.id)
    name = list(phrase_rules.of_user_name(user.name))
    reach = Reach(
        user.tenant_id, user.id, _phrases_of(user, runs, without_run), name, whole_user=True
    )
    reach.phrases.add((form, phrase_rules.strength_of_name(form)) for form in name)
    reach.take_users_rows()
    reach.find_copies(None, also=Q(namespace__user=None, run=None), skip=reach.runs)
    reach.unchecked = _unchecked(user) - reach.records
    return reach


def _without_run(tenant_id: str, user_id: str | None) -> QuerySet[Record]:
    theirs = _in_namespace_of(user_id) | Q(imported_for=user_id)
    return Record.objects.filter(theirs, tenant_id=tenant_id, run=None)


def _unchecked(user: EndUser) -> set[str]:
    """Return shared imports that name no user, and records that may quote expired text."""
    records = Record.objects.filter(tenant_id=user.tenant_id).exclude(state=Record.State.ERASED)
    imported = records.filter(namespace__user=None).exclude(batch="").values("batch")
    unnamed = imported.annotate(users=Count("imported_for")).filter(users=0)
    tools = Texts(user.tenant_id)
    expired = Call.objects.filter(run__user=user, tool__in=tools.writing, arguments={})
    written = Exposure.objects.filter(ref__in=expired.exclude(erased_at=None).values("run"))
    notes = records.filter(source__run__in=exposed(Run, written))
    return _ids(unnamed, "batch") | _ids(notes.filter(source__call__tool__in=tools.reading))


def _phrases_of(user: EndUser, runs: set[str], records: QuerySet[Record]) -> Phrases:
    """Collect the phrases that the user and their model wrote, and the private text they read.

    A phrase that first reached the user from a store, or from another user's record, is left out:
    it is someone else's.
    """
    reader, phrases = Texts(user.tenant_id), Phrases()
    since: dict[str, datetime] = {}
    shown: list[tuple[datetime, Any]] = []
    for text in chain(reader.of_runs(runs), reader.of_records(records)):
        if text.origin == Origin.STORE:
            shown.append((text.at, text.value))
        elif text.personal and not text.id.startswith("snp_"):  # a snapshot is shown to nobody
            at = _ALWAYS if text.origin == Origin.OWN and not text.parents else text.at
            for value in _values(text.value):
                # A long source is not cut into parts: a part reaches others only in a call or a
                # record, and those are cut.
                parts = len(value) <= limits.PASSAGE_CHARS or not text.id.startswith("src_")
                phrases.add(found := list(phrase_rules.of_text(value, parts=parts)))
                since.update((phrase, min(at, since.get(phrase, at))) for phrase, _ in found)
    recalled = {id: at for at, _, id in sorted(stored_text.recalls(runs), reverse=True)}
    theirs = reader.of_records(Record.objects.filter(Among(recalled)))
    shown += [(recalled[text.id], text.value) for text in theirs if text.user != user.id]
    search = Redactor(phrases).search
    borrowed = {each for at, value in shown for each in search(value)[1] if at <= since[each]}
    for phrase in borrowed:
        del phrases.strength[phrase]
    return phrases


def _words_of(record: Record) -> list[str]:
    if record.kind == Record.Kind.SUMMARY:  # words repeated from a parent belong to that parent
        return [claim["text"] for claim in record.claims if not claim["origin"]]
    if record.kind != Record.Kind.PREFERENCE:
        return [record.text]
    # The index has the user's sentence, even after its source has expired.
    entries = SearchEntry.objects.filter(record_id=record.id).values_list("text", flat=True)
    said = [text.removeprefix(record.text) for text in entries]
    listed = attributes.listing(record.tenant_id, record.attribute).spelling_of(record.value)
    return said if listed else [*said, record.value]


def _values(value: Any) -> Iterator[str]:
    """Yield the strings and integers in a JSON value, but not its keys, which are the tool's."""
    return (text for text, is_key in texts_in(value) if not is_key)


def _in_namespace_of(user_id: str | None) -> Q:
    return Q(namespace__user=user_id) if user_id else Q(pk__in=[])


def _ids(rows: QuerySet[Any], column: str = "id") -> set[str]:
    return set(rows.values_list(column, flat=True))
