"""Logs of what has been seen, and the two questions that are asked of them.

A run, call, record, snapshot or store holds a log and a position in it: it has seen every entry up
to there. Children and continuations share a log. A holder that is no longer at its log's end, such
as an old turn that gets a late result, moves to a new log. Nothing is copied: a *hand-off* is one
entry that names a position in another log.

`seen_by` follows hand-offs back, and `exposed` follows them forward. Both visit each hand-off once
and skip the entries between.
"""

# ruff: noqa: S608, S611 - the SQL is made of constants and models' own names

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from math import inf
from typing import Any, NamedTuple, Self, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import Model, Q, QuerySet
from django.db.models.expressions import RawSQL

from agents.db import prepared
from agents.db.bulk import Among, chunks
from agents.db.compiled import compiled, insert
from agents.ids import new_id
from agents.models import Exposure, Run
from agents.models.runs import LogPosition

M = TypeVar("M", bound=Model)

_CHECKED_EVERY = 8  # entries. More marks would give a propagation more to clear


class Position(NamedTuple):
    log: str
    position: int

    @classmethod
    def of(cls, holder: LogPosition) -> Self:
        return cls(holder.log, holder.position)


class Entry(NamedTuple):
    """An `Exposure` that has no place in a log yet."""

    ref: str
    indirect: bool = False
    from_log: str = ""
    from_position: int = 0


def hand_off(holder: LogPosition, ref: str = "", *, indirect: bool = False) -> Entry:
    """Return the entry that passes on all that `holder` has seen, and `ref` itself."""
    return Entry(ref, indirect, holder.log, holder.position)


def extend(
    run: Run, entries: Sequence[Entry], starts: Mapping[Position, datetime]
) -> dict[Position, Position]:
    """Add entries after each of `starts`, and return where each now ends. Hold the logs' lock.

    `run` is the run that the entries come through. `starts` also says since when each was held.
    """
    entries = list(dict.fromkeys(each for each in entries if each.ref or each.from_position))
    moved = {start: _fast_forward(start, entries) for start in starts}
    held_since = {moved[start]: since for start, since in starts.items()}
    taken, known = _present(held_since, entries)
    ends, rows = {}, []
    for start, since in held_since.items():
        log, position = start
        new = [
            Exposure(run_id=run.id, **each._asdict())
            for each in entries
            if known.get((log, each), inf) > position and not _is_move_along(log, each)
        ]
        if new and (log, position + 1) in taken:  # the log went on without this holder
            earlier = Exposure(run=run, from_log=log, from_position=position, created_at=since)
            log, position, new = new_id("log"), 0, [earlier, *new] if position else new
        for number, row in enumerate(new, position + 1):
            row.log, row.position = log, number
            row.checked = is_checkpoint(run, number)
        rows += new
        ends[start] = Position(log, position + len(new))
    insert(*rows)
    return {start: ends[moved[start]] for start in starts}


def is_checkpoint(run: Run, position: int) -> bool:
    """Return whether an entry that a locked run adds at this position starts as `checked`.

    With no quarantine, every log is free of one. Saying so now and then spares the first check
    under a later quarantine a walk through the whole log.
    """
    return run.no_quarantine and position % _CHECKED_EVERY == 0


def _fast_forward(start: Position, entries: Sequence[Entry]) -> Position:
    """A hand-off from further along the same log needs no entry: the holder just moves there."""
    ahead = [each.from_position for each in entries if _is_move_along(start.log, each)]
    return Position(start.log, max([start.position, *ahead]))


def _is_move_along(log: str, entry: Entry) -> bool:
    return entry.from_log == log and not (entry.ref or entry.indirect)


def _present(
    starts: Collection[Position], entries: Sequence[Entry]
) -> tuple[set[tuple[str, int]], dict[tuple[str, Entry], int]]:
    """Return which positions just after `starts` are taken, and where their logs have `entries`."""
    refs, rows = [each.ref for each in entries if each.ref], []
    for some in chunks(starts) if entries else ():
        logs, positions = zip(*some, strict=True)
        rows += _nearby(set(logs), min(positions) + 1, max(positions) + 1, refs or ["none"])
    return {row[:2] for row in rows}, {(row[0], Entry(*row[2:])): row[1] for row in rows}


@compiled
def _nearby(
    logs: Collection[str], first: int, last: int, refs: Collection[str]
) -> QuerySet[Exposure, tuple[Any, ...]]:
    rows = Exposure.objects.filter(log__in=logs).values_list("log", "position", *Entry._fields)
    following = rows.filter(position__gte=first, position__lte=last)
    return following.union(rows.filter(ref__in=refs), all=True)


# Each walk takes a hand-off `e` to two places: on along its own log, and across to the other log.
# `origin` says which row of `start` a place was reached from. The result is `reached`.
_BOTH = "(SELECT true AS along UNION ALL SELECT false) way"
_BACK = f"""
    WITH RECURSIVE walk(origin, log, position) AS (
        {{start}}
        UNION
        SELECT w.origin,
            CASE WHEN along THEN e.log ELSE e.from_log END,
            CASE WHEN along THEN e.position - 1 ELSE e.from_position END
        FROM walk w CROSS JOIN agents_exposure e CROSS JOIN {_BOTH}
        WHERE e.id = (
            SELECT id FROM agents_exposure
            WHERE log = w.log AND position <= w.position AND from_position > 0 {{only}}
            ORDER BY position DESC LIMIT 1
        )
    ), reached AS (SELECT origin, log, max(position) AS position FROM walk GROUP BY 1, 2)
"""
FORWARD = f"""
    WITH RECURSIVE walk(origin, log, position) AS (
        SELECT origin, log, min(position) FROM ({{start}}) seen GROUP BY 1, 2
        UNION
        SELECT w.origin,
            CASE WHEN along THEN e.from_log ELSE e.log END,
            CASE WHEN along THEN e.from_position + 1 ELSE e.position END
        FROM walk w CROSS JOIN agents_exposure e CROSS JOIN {_BOTH}
        WHERE e.from_position > 0 AND e.from_log = w.log AND e.from_position = (
            SELECT min(from_position) FROM agents_exposure
            WHERE from_position > 0 AND from_log = w.log AND from_position >= w.position
        ) {{only}}
    ), reached AS (SELECT origin, log, min(position) AS position FROM walk GROUP BY 1, 2)
"""
_BEFORE = "reached CROSS JOIN agents_exposure e WHERE e.log = reached.log AND e.position <= reached.position"  # noqa: E501
_DIRECT = "AND NOT indirect"


def _after(table: str, name: str, reached: str = "reached") -> str:
    at = f"{name}.log = {reached}.log AND {name}.position >= {reached}.position"
    return f"JOIN {table} {name} ON {at}"


def _start(rows: LogPosition | QuerySet[Any], origin: str = "") -> tuple[str, Sequence[Any]]:
    """Return SQL that selects `origin`, `log` and `position` from `rows`, and its parameters."""
    if isinstance(rows, LogPosition):
        rows = Exposure.objects.filter(log=rows.log, position=rows.position)
    columns = rows.values_list("log", "position", *filter(None, [origin]))
    try:
        sql, parameters = columns.query.sql_with_params()
    except EmptyResultSet:
        sql, parameters = "SELECT * FROM agents_exposure WHERE false", ()
    return f"SELECT {origin or 0} AS origin, log, position FROM ({sql}) given", parameters


def seen_by(holders: LogPosition | QuerySet[Any], *, direct: bool = False) -> QuerySet[Exposure]:
    """Return all that the holders have seen. Their ids give the order.

    With `direct`, leave out what is behind indirect hand-offs, but not those hand-offs themselves.
    """
    start, parameters = _start(holders)
    walk = _BACK.format(start=start, only=_DIRECT if direct else "")
    return Exposure.objects.filter(id__in=RawSQL(f"{walk} SELECT e.id FROM {_BEFORE}", parameters))


def shown_to(holder: LogPosition) -> QuerySet[Exposure]:
    """Return what the holder's model was itself shown, which alone may serve as evidence."""
    return seen_by(holder, direct=True).filter(indirect=False)


def among(holder: LogPosition, refs: Collection[str], *, shown: bool) -> set[str]:
    """Return those of `refs` that the holder has seen, or was `shown`. Its own log answers most."""
    own = (row for some in chunks(refs) for row in _in_log(holder.log, holder.position, some))
    found = {ref for ref, indirect in own if not (shown and indirect)}
    return found | {ref for _, ref in each_among(holder, set(refs) - found, shown=shown)}


@compiled
def _in_log(log: str, position: int, refs: Collection[str]) -> QuerySet[Exposure, Any]:
    rows = Exposure.objects.filter(log=log, position__lte=position, ref__in=refs)
    return rows.values_list("ref", "indirect")


def exposed(model: type[M], to: QuerySet[Exposure], *, by: datetime | None = None) -> QuerySet[M]:
    """Return the rows of `model` that have seen one of the entries `to`, optionally `by` a time.

    For `Exposure` itself, those are the entries from the first such entry on.
    """
    start, parameters = _start(to.filter(created_at__lte=by) if by else to)
    walk = FORWARD.format(start=start, only="AND (along OR e.created_at <= %s)" if by else "")
    table = model._meta.db_table
    if any(each.fields[0] == "log" for each in model._meta.indexes):
        rows = _after(table, "holder")
    else:  # it has no index by log, so it is found through its run, which has seen no less
        rows = f"""{_after("agents_run", "run")} JOIN {table} holder ON holder.run_id = run.id
            JOIN reached own ON own.log = holder.log AND own.position <= holder.position"""
    moment = [connection.ops.adapt_datetimefield_value(by)] if by else []
    ids = RawSQL(f"{walk} SELECT holder.id FROM reached {rows}", [*parameters, *moment])
    return model._default_manager.filter(id__in=ids)


def each_saw(holders: QuerySet[Any], *, most: int) -> list[tuple[str, str]]:
    """Return up to `most` pairs: a holder's id and a ref that it has seen."""
    start, parameters = _start(holders, "id")
    refs = f"SELECT origin, e.ref FROM {_BEFORE} AND e.ref <> '' LIMIT %s"
    return _fetch(_BACK.format(start=start, only="") + refs, [*parameters, most])


def each_was_shown(holders: QuerySet[Any], *, most: int) -> list[tuple[str, str]]:
    """Return a holder's id and a ref for each of its last `most` entries, oldest first.

    The ref is "" where the entry is nothing that it was `shown_to`. Only the logs' ends are read.
    """
    start, parameters = _start(holders, "id")
    refs = f"""SELECT origin, ref FROM (
        SELECT origin, e.id, CASE WHEN indirect THEN '' ELSE e.ref END AS ref,
            row_number() OVER (PARTITION BY origin ORDER BY e.id DESC) AS age
        FROM {_BEFORE} AND e.position > reached.position - %s
    ) shown WHERE age <= %s ORDER BY id"""
    return _fetch(_BACK.format(start=start, only=_DIRECT) + refs, [*parameters, most, most])


def each_among(
    holders: LogPosition | QuerySet[Any], refs: Collection[str], *, shown: bool
) -> list[tuple[str, str]]:
    """Return each pair of a holder's id and one of `refs` that it has seen, or was `shown`.

    Only hand-offs and the entries for `refs` are read, however long the logs are.
    """
    rows = Exposure.objects.filter(Among(list(refs), "ref"), Q(indirect=False) if shown else Q())
    entries: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for log, ref, position in rows.values_list("log", "ref", "position") if refs else ():
        entries[log].append((ref, position))
    if not entries:
        return []
    start, parameters = _start(holders, "id")
    walk = _BACK.format(start=start, only=_DIRECT if shown else "")
    reached = _fetch(f"{walk} SELECT origin, log, position FROM reached", parameters)
    return [(id, ref) for id, log, end in reached for ref, at in entries[log] if at <= end]


def who_saw(refs: Collection[str], *, most: int) -> list[tuple[str, str]]:
    """Return up to `most` pairs: one of `refs` and a run that has seen it."""
    start, parameters = _start(Exposure.objects.filter(ref__in=refs), "ref")
    runs = f"SELECT origin, run.id FROM reached {_after('agents_run', 'run')} LIMIT %s"
    return _fetch(FORWARD.format(start=start, only="") + runs, [*parameters, most])


def _fetch(query: str, parameters: Sequence[Any]) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(query, parameters)
        return list(cursor.fetchall())


_UNCHECKED = f"""
    WITH RECURSIVE walk(id, log, position, ref, from_log, from_position) AS (
        SELECT id, log, position, ref, from_log, from_position FROM agents_exposure
        WHERE log = %s AND position = %s AND NOT checked
        UNION
        SELECT e.id, e.log, e.position, e.ref, e.from_log, e.from_position
        FROM walk w CROSS JOIN {_BOTH} CROSS JOIN agents_exposure e
        WHERE NOT e.checked AND e.id = (
            SELECT id FROM agents_exposure
            WHERE log = CASE WHEN along THEN w.log ELSE w.from_log END
            AND position = CASE WHEN along THEN w.position - 1 ELSE w.from_position END
        )
    ) SELECT id, log, ref FROM walk ORDER BY position
"""


def unchecked(holder: LogPosition) -> tuple[list[str], list[int]]:
    """Return the refs seen since the last `checked` entries, and the ids for `mark_checked`."""
    rows = prepared.fetch(_UNCHECKED, Position.of(holder)) if holder.position else []
    return [ref for *_, ref in rows if ref], list({log: id for id, log, _ in rows}.values())


def mark_checked(ids: Collection[int]) -> None:
    """Set `checked`. An entry that another check is marking is skipped, so no two can deadlock."""
    skip = "FOR UPDATE SKIP LOCKED" if connection.vendor == "postgresql" else ""
    for id in ids:
        free = f"SELECT id FROM agents_exposure WHERE id = %s {skip}"
        prepared.execute(f"UPDATE agents_exposure SET checked = true WHERE id = ({free})", [id])
