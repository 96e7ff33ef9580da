"""What an erasure takes with it. Nothing here changes a row."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from django.db.models import F, Model, Q, QuerySet

from agents import audit
from agents.bulk import chunks
from agents.models import Call, EndUser, Exposure, Plan, Run, Source
from agents.text import strings
from memory import attributes
from memory.erasure.blotting import Blotter
from memory.models import Citation, Namespace, Record, Snapshot
from memory.rules.authority import NONE
from memory.rules.passages import Span

# A model's own prose, which may restate anything that its run had seen.
_MODEL_WRITTEN = Q(kind=Record.Kind.SUMMARY, authority=NONE) | Q(
    kind__in=[Record.Kind.PREFERENCE, Record.Kind.PROCEDURE],
    state__in=[Record.State.HELD, Record.State.REJECTED],
)


@dataclass
class Reach:
    sources: set[str] = field(default_factory=set)
    records: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    snapshots: set[str] = field(default_factory=set)
    runs: set[str] = field(default_factory=set)  # whose sources and tasks are searched for copies
    named: set[str] = field(default_factory=set)  # records that are not to be rebuilt
    blotted: set[str] = field(default_factory=set)  # sources that lose only the erased words
    planned: set[str] = field(default_factory=set)  # runs whose plans hold the erased words
    blot: Blotter = field(default_factory=Blotter)
    passages: dict[str, list[Span]] = field(default_factory=dict)  # of the named records, by source

    def counts(self) -> dict[str, int]:
        names = ("sources", "records", "calls", "snapshots", "blotted")
        return {name: len(getattr(self, name)) for name in names}

    def left_of(self, source: Source) -> str:
        return self.blot(source.text, self.passages.get(source.id, ()))

    def add(self, sources: Iterable[str] = (), records: Iterable[str] = ()) -> None:
        """These, what cites them, and all that a model wrote after seeing any of that."""
        new = {*sources, *records} - self.sources - self.records
        self.sources.update(sources)
        self.records.update(records)
        while new:
            found: set[str] = set()
            for refs in chunks(new):
                found |= _ids(Citation.objects.filter(ref__in=refs), "record")
                found |= _ids(_after_seeing(Record, refs).filter(_MODEL_WRITTEN))
                self.calls |= _ids(_after_seeing(Call, refs))
                self.snapshots |= _ids(_after_seeing(Snapshot, refs))
                self.runs |= _ids(Exposure.objects.filter(ref__in=refs), "run")
            new = found - self.records
            self.records |= new

    def add_records_holding(self, namespaces: QuerySet[Namespace]) -> None:
        """No source leads to a record that was imported, or has outlived its source's text."""
        rows = Record.objects.filter(namespace__in=namespaces).values_list("id", "text")
        self.add(records=[id for id, text in rows.iterator(200) if self.blot.finds([text])])

    def add_copies(self, user_id: str | None) -> None:
        """Find the erased words in the user's other runs, and in runs that saw them."""
        self.runs |= _ids(Run.objects.filter(user_id=user_id)) if user_id else set()
        searched: set[str] = set()
        while runs := self.runs - searched:
            searched |= runs
            for chunk in chunks(runs):
                self._search(chunk)
                self._search_arguments(chunk)

    def _search_arguments(self, runs: list[str]) -> None:
        """A task is no exposure, and a model may know the words without any."""
        own = {"run__in": runs}
        told = self._holding(Run.objects.filter(id__in=runs), "id", "task")
        self.calls |= self._holding(Call.objects.filter(**own), "id", "arguments", "content")
        self.calls |= _ids(Call.objects.filter(run__in=told))
        self.snapshots |= self._holding(Snapshot.objects.filter(**own), "id", "name", "state")
        self.snapshots |= _ids(Snapshot.objects.filter(run__in=told))
        self.planned |= self._holding(Run.objects.filter(id__in=runs), "id", "plan_values")
        self.planned |= self._holding(Plan.objects.filter(**own), "run", "arguments")
        self.add(records=_ids(Record.objects.filter(_MODEL_WRITTEN, run__in=told)))

    def _holding(self, rows: QuerySet[Any], key: str, *columns: str) -> set[str]:
        found = rows.values_list(key, *columns).iterator(20)
        return {id for id, *values in found if self.blot.finds(strings(values))}

    def _search(self, runs: list[str]) -> None:
        for source in Source.objects.filter(run__in=runs).only("text").iterator(20):
            if source.id in self.sources or (left := self.left_of(source)) == source.text:
                continue
            self.blotted.add(source.id)
            citing = Record.objects.filter(citations__ref=source.id)
            spans = citing.values_list("id", "passage_start", "passage_end")
            self.add(records=[id for id, a, b in spans if left[a:b] != source.text[a:b]])
            self.snapshots |= _ids(_after_seeing(Snapshot, [source.id]))
            self.calls |= _ids(_after_seeing(Call, [source.id]))
            self.calls |= _ids(Call.objects.filter(sources=source.id))
            self.add(records=_ids(_after_seeing(Record, [source.id]).filter(_MODEL_WRITTEN)))


def of_record(record: Record) -> Reach:
    """With its repeats, its earlier versions, and its words wherever else they were kept."""
    own = Record.objects.filter(namespace_id=record.namespace_id)
    named = new = _ids(own.filter(claim_key=record.claim_key))
    while new := {i for c in chunks(new) for i in _ids(own.filter(superseded_by__in=c))} - named:
        named = named | new
    rows = [each for ids in chunks(named) for each in own.filter(id__in=ids)]
    phrases = [phrase for each in rows for phrase in _words_of(each)]
    reach = Reach(named=named, blot=Blotter(phrases, phrases))
    for each in rows:
        span = (each.passage_start, each.passage_end)
        reach.passages.setdefault(each.source_id or "", []).append(span)
    reach.runs = {each.source.run_id for each in rows if each.source}
    reach.calls = {each.call_id for each in rows if each.call_id}
    reach.add(records=named)
    reach.add_records_holding(Namespace.objects.filter(id=record.namespace_id))
    reach.add_copies(record.namespace.user_id)
    return reach


def of_source(source: Source) -> Reach:
    """With each other fetch of the same text: the user's own, and anyone's from the same URI."""
    same = Q(run__user_id=source.run.user_id)
    if not source.uri.startswith("pratique:"):
        same |= Q(uri_key=source.uri_key)
    digests = [source.digest, audit.keyed(source.digest)]  # an expired copy keeps the latter
    copies = Source.objects.filter(same, tenant_id=source.tenant_id, digest__in=digests)
    reach = Reach(blot=Blotter(texts=[source.text]))
    reach.calls = _ids(copies.exclude(call=None), "call")
    reach.add(sources=_ids(copies))
    reach.add_records_holding(Namespace.objects.filter(user_id=source.run.user_id))
    reach.add_copies(source.run.user_id)
    return reach


def of_user(user: EndUser) -> Reach:
    """All that their runs read and wrote, and what came of it in other users' runs."""
    written = _ids(Record.objects.filter(run__user=user))
    own = _ids(Record.objects.filter(namespace__user=user))
    texts = Source.objects.filter(run__user=user, private=True).values_list("text", flat=True)
    reach = Reach(named=own, blot=Blotter(texts=texts.iterator(20)))
    reach.calls = _ids(Call.objects.filter(run__user=user))
    reach.snapshots = _ids(Snapshot.objects.filter(run__user=user))
    reach.add(sources=_ids(Source.objects.filter(run__user=user)), records=own | written)
    # Through a store, another user's run may hold a copy of what these runs wrote.
    reach.runs -= _ids(user.runs.all())
    reach.add_copies(None)
    return reach


def _words_of(record: Record) -> list[str]:
    if record.kind == Record.Kind.SUMMARY:  # its parents' words stay theirs
        return [claim["text"] for claim in record.claims if not claim["origin"]]
    if record.kind != Record.Kind.PREFERENCE or not record.source:
        return [record.text]
    said = record.source.text[record.passage_start : record.passage_end]
    listed = attributes.listing(record.tenant_id, record.attribute).spelling_of(record.value)
    return [said] if listed else [said, record.value]


def _after_seeing(model: type[Model], refs: list[str]) -> QuerySet[Any]:
    return model._default_manager.filter(
        run__exposures__ref__in=refs, run__exposures__position__lte=F("position")
    )


def _ids(rows: QuerySet[Any], column: str = "id") -> set[str]:
    return set(rows.values_list(column, flat=True))
