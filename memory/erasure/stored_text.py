"""Reading the stored text of runs and records, each piece with its origin."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto
from typing import Any

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from agents.db.bulk import chunks
from agents.models import Call, Edit, LabelVersion, Plan, Run, Source
from agents.runs.exposures import seen_by
from memory.models import Citation, Record, SearchEntry, Snapshot
from memory.rules.verdicts import USERS_CORRECTION

_AT_ONCE = 20  # rows that are read together, as each may hold a megabyte
_RECORDS_AT_ONCE = 500
_RETOLD = (Source.Kind.HISTORY, Source.Kind.READER_ANSWER)
# A record's columns that hold text. `claims` is handled apart, as it also holds ids.
RECORD_COLUMNS = ("text", "detail", "caveats", "subject", "value", "scope", "conditions")


class Origin(Enum):
    OWN = auto()  # typed, fetched or imported, so it is no copy of another user's text
    STORE = auto()  # read from a store, which other people write to
    MODEL = auto()  # written by a model, from anything that it had seen


@dataclass(frozen=True)
class Text:
    """A piece of one row's text. An edit has its call's id, and a reader's fields its run's."""

    id: str
    at: datetime
    user: str | None
    run: str | None
    origin: Origin
    value: Any  # JSON
    parents: tuple[str, ...] = ()  # rows that it may repeat: a result's call, a record's evidence
    personal: bool = True  # false for a public tool's output, and for a passage of it
    stored: bool = False  # its call wrote to a store


class Texts:
    """Reads one tenant's stored text."""

    def __init__(self, tenant_id: str) -> None:
        self.tenant_id = tenant_id
        # Use every version of each label, as an old call was made under an old one.
        rows = LabelVersion.objects.filter(tenant_id=tenant_id).values_list("tool__name", "fields")
        self.reading = {name for name, label in rows if label.get("reads")}
        self.writing = {name for name, label in rows if label.get("writes")}

    def of_runs(self, run_ids: Iterable[str]) -> Iterator[Text]:
        for ids in chunks(run_ids):
            yield from self._sources(Source.objects.filter(run__in=ids, erased_at=None))
            yield from self._calls(Call.objects.filter(run__in=ids))
            yield from self.of_records(Record.objects.filter(run__in=ids))
            yield from _tasks(Run.objects.filter(id__in=ids))
            yield from _written(Snapshot.objects.filter(run__in=ids), "name", "state")
            yield from _written(Plan.objects.filter(run__in=ids), "arguments")
            edits = Edit.objects.filter(call__run__in=ids)
            yield from _written(edits, "before", "after", id="call", run="call__run")

    def of_store_writes(self) -> Iterator[Text]:
        return self._calls(Call.objects.filter(tenant_id=self.tenant_id, tool__in=self.writing))

    def of_records(self, records: QuerySet[Record]) -> Iterator[Text]:
        rows = records.exclude(state=Record.State.ERASED).values(
            *(
                "id",
                "created_at",
                "kind",
                "run",
                "call",
                "author",
                "batch",
                "rule",
                *RECORD_COLUMNS,
            ),
            *("run__user", "namespace__user", "imported_for", "source", "source__private"),
            *("source__kind", "source__call__tool", "source__run__parent", "about"),
        )
        for batch in chunks(rows.iterator(_RECORDS_AT_ONCE), _RECORDS_AT_ONCE):
            cited: dict[str, list[str]] = {}
            citations = Citation.objects.filter(record__in=[row["id"] for row in batch])
            for id, ref in citations.values_list("record", "ref"):
                cited.setdefault(id, []).append(ref)
            # The index also holds the sentence in which the user stated a preference.
            ids = [row["id"] for row in batch if row["kind"] == Record.Kind.PREFERENCE]
            entries = SearchEntry.objects.filter(record_id__in=ids)
            said = dict(entries.values_list("record_id", "text"))
            for row in batch:
                yield (text := self._record(row, cited.get(row["id"], []), said.get(row["id"])))
                if row["about"]:  # a model wrote it, whoever wrote the rest
                    rest = text.value if text.origin == Origin.MODEL else None
                    yield replace(text, origin=Origin.MODEL, value=[rest, row["about"]])

    def _record(self, row: dict[str, Any], cited: list[str], said: str | None) -> Text:
        typed = row["batch"] or row["author"] or row["rule"] == USERS_CORRECTION.rule
        origin, personal = Origin.OWN if typed else Origin.MODEL, True
        if row["source"] and not row["call"] and row["kind"] != Record.Kind.PREFERENCE:  # a passage
            kind = row["source__kind"]
            origin = self._origin(kind, row["source__call__tool"], row["source__run__parent"])
            personal = row["source__private"] or kind == Source.Kind.USER_MESSAGE
        user = row["run__user"] or row["namespace__user"] or row["imported_for"]
        value = [said, *(row[column] for column in RECORD_COLUMNS)]
        parents = (*cited, row["call"]) if row["call"] else tuple(cited)
        at = row["created_at"]
        return Text(row["id"], at, user, row["run"], origin, value, parents, personal)

    def _sources(self, sources: QuerySet[Source]) -> Iterator[Text]:
        rows = sources.values_list(
            *("id", "created_at", "run__user", "run", "text", "private"),
            *("call", "kind", "call__tool", "run__parent"),
        )
        for id, at, user, run, text, private, call, kind, tool, parent in rows.iterator(_AT_ONCE):
            origin = self._origin(kind, tool, parent)
            personal = private or kind == Source.Kind.USER_MESSAGE
            yield Text(id, at, user, run, origin, text, (call,) if call else (), personal)

    def _origin(self, kind: str, tool: str | None, parent_run: str | None) -> Origin:
        if tool in self.reading:
            return Origin.STORE
        relayed = parent_run and kind == Source.Kind.USER_MESSAGE  # a parent model wrote it
        return Origin.MODEL if relayed or kind in _RETOLD else Origin.OWN

    def _calls(self, calls: QuerySet[Call]) -> Iterator[Text]:
        rows = calls.values_list(
            *("id", "created_at", "run__user", "run", "tool", "dispatched_at"),
            *("arguments", "content", "receipt", "as_written"),
        )
        for id, at, user, run, tool, sent, arguments, content, *rest in rows.iterator(_AT_ONCE):
            if tool in self.reading:  # its content comes from the store, such as a draft to send
                yield Text(id, at, user, run, Origin.STORE, content)
                content = None
            stored = bool(sent) and tool in self.writing
            yield Text(id, at, user, run, Origin.MODEL, [arguments, content, *rest], stored=stored)


def recalls(run_ids: Iterable[str]) -> Iterator[tuple[datetime, str, str]]:
    """Yield (time, user, record) for each time that one of these runs was shown a record.

    Release 0.1.0 logged no recall of a record that had already reached the run as a store's
    lineage. So an indirect exposure counts too, if the run could have recalled the record.
    """
    for ids in chunks(run_ids):
        shared = Record.objects.filter(namespace__user=None).values("id")
        seen = seen_by(Run.objects.filter(id__in=ids), direct=True)
        rows = seen.filter(Q(indirect=False) | Q(ref__in=shared))
        yield from rows.filter(ref__startswith="mem_").values_list("created_at", "run__user", "ref")


def _tasks(runs: QuerySet[Run]) -> Iterator[Text]:
    columns = ("task", "plan_values", "metadata", "reader__schema", "reader__fields")
    above = Coalesce("parent", "branch_of", "planner")
    rows = runs.values_list("id", "created_at", "user", above, *columns)
    for id, at, user, delegated, *value in rows.iterator(_AT_ONCE):
        yield Text(id, at, user, id, Origin.MODEL if delegated else Origin.OWN, value)


def _written(
    rows: QuerySet[Any], *columns: str, id: str = "id", run: str = "run"
) -> Iterator[Text]:
    found = rows.values_list(id, "created_at", f"{run}__user", run, *columns)
    for row_id, at, user, run_id, *value in found.iterator(_AT_ONCE):
        yield Text(row_id, at, user, run_id, Origin.MODEL, value)
