"""Loads what entered a history's runs: messages, content, results and what they recalled."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Exists, Min, OuterRef, Q, QuerySet

from agents.gate.audience import UNSTATED, Entries
from agents.gate.context import TAINTED, Context
from agents.models import Call, Source, TaintEvent
from agents.tools import successes

Cause, Kind = TaintEvent.Cause, Source.Kind
# The causes of taint that depend on labels, which a replay therefore works out again.
_DERIVED = (Cause.SOURCE_CALL, Cause.RELATED_RUN, Cause.CONTINUED_RUN, Cause.STORE)
_MESSAGES = (Kind.USER_MESSAGE, Kind.OUTSIDER_MESSAGE)


class Gain(NamedTuple):
    """What a run gained, whatever the policy."""

    run: str
    at: datetime
    context: Context


class Message(NamedTuple):
    """A run's task, or the first of its messages that had this privacy and audience."""

    run: str
    at: datetime
    private: bool
    stated: Entries | None = None


class Result(NamedTuple):
    at: datetime
    stated: list[Entries | None]  # the audience of each of its parts


Loader = Callable[[list[str]], Iterator[Gain]]
_loaders: list[Loader] = []


def register(loader: Loader) -> None:
    """Add a function that yields what some runs gained. It is replay's link to memory."""
    _loaders.append(loader)


def gains(runs: list[str], since: datetime) -> Iterator[Gain]:
    # A child's user message with nothing pasted is untrusted only because the child was tainted.
    relayed = Source.objects.filter(
        id=OuterRef("ref"), kind=Kind.USER_MESSAGE, pasted=[], erased_at=None
    )
    derived = Q(cause__in=_DERIVED) | Q(Exists(relayed), cause=Cause.PASTE)
    events = TaintEvent.objects.filter(run__in=runs)
    for run, at in first_of_each(events.exclude(derived), "run"):
        yield Gain(run, at, TAINTED)
    for run, at in first_of_each(events.filter(cause=Cause.REFUSED_REPORT), "run"):
        yield Gain(run, at, Context(private=True, audience=UNSTATED))
    content = (
        _sources(runs, since).filter(call=None).exclude(kind__in=(*_MESSAGES, Kind.READER_ANSWER))
    )
    for run, private, audience, at in first_of_each(content, "run", "private", "audience"):
        yield Gain(run, at, Context(private=private, audience=audience))
    for loader in _loaders:
        yield from loader(runs)


def messages(runs: list[str], since: datetime) -> list[Message]:
    rows = _sources(runs, since).filter(kind__in=_MESSAGES)
    found = first_of_each(rows, "run", "private", "own_audience")
    return [Message(run, at, private, _entries(own)) for run, private, own, at in found]


def results(runs: list[str], since: datetime) -> dict[str, Result]:
    """Return the runs' results by call."""
    found: dict[str, Result] = {}
    rows = _sources(runs, since).exclude(call=None)
    for call, own, at in first_of_each(rows, "call", "own_audience"):
        found.setdefault(call, Result(at, [])).stated.append(_entries(own))
    return found


def outputs(calls: QuerySet[Call]) -> dict[str, Any]:
    """Return the calls' outputs by call, as prerequisites read them."""
    rows = calls.values_list(
        *("id", "echoes", "result", "result__text", "result__digest"),
        *("result__truncated", "result__masked"),
    )
    return {
        id: successes.output_of(text, kept, altered=truncated or source in echoes, masked=masked)
        for id, echoes, source, text, kept, truncated, masked in rows
    }


def first_of_each(rows: QuerySet[Any], *fields: str) -> list[Any]:
    """Return each distinct tuple of `fields`, followed by the time of its first row, in order."""
    return list(rows.values_list(*fields).annotate(at=Min("created_at")).order_by("at"))


def _sources(runs: list[str], since: datetime) -> QuerySet[Source]:
    return Source.objects.filter(run__in=runs, created_at__gte=since)


def _entries(stored: list[str] | None) -> Entries | None:
    return None if stored is None else frozenset(stored)
