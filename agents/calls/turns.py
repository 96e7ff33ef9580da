"""Recording all that a model is about to read, once, in one transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby

from django.db import transaction

from agents import access
from agents.actors import Actor
from agents.calls import results
from agents.models import Call, Run, Source
from agents.runs import context, marks, sources
from agents.runs.sources import Item
from agents.states import State

AUTHORS = ("user", "outsider")
WITHHELD = "withheld"  # the value of the marks of a text that the run's user may not learn


@dataclass(frozen=True)
class Report:
    """A text in a model's input. The API's `TurnReport` describes each field."""

    kind: str
    item: Item
    marks: Sequence[str]
    unless: Sequence[str] = ()
    call: str = ""
    failed: bool = False


@transaction.atomic
def record(
    *, actor: Actor, run: Run, reports: Sequence[Report], new: Mapping[str, str]
) -> list[int]:
    """Store the reports that no mark accounts for, then set their marks and those in `new`.

    Returns the positions of the reports whose text is withheld, now or since an earlier turn.
    """
    run = context.lock(run)
    known = marks.marks_of(run, [key for each in reports for key in (*each.unless, each.call)])
    unmarked = [each for each in reports if not known.keys() & each.unless]
    values = dict(new)
    for _, group in groupby(unmarked, _batch_of):
        batch = list(group)
        for report, source in zip(batch, _store(actor, run, batch, known), strict=True):
            for key in report.marks:
                values[key] = WITHHELD if source.withheld else values.get(key, "")
    marks.set_marks(actor=actor, run=run, marks=values)
    known |= values
    return [
        at
        for at, each in enumerate(reports)
        if WITHHELD in map(known.get, (*each.unless, *each.marks))
    ]


def _batch_of(report: Report) -> object:
    """Neighbouring content of one kind is stored together, as a history can be long."""
    return object() if report.call or report.kind in AUTHORS else report.kind


def _store(actor: Actor, run: Run, batch: list[Report], known: Mapping[str, str]) -> list[Source]:
    first = batch[0]
    if call := _awaiting_result(actor, run, known.get(first.call)):
        outcome = State.FAILED if first.failed else State.SUCCEEDED
        return results.report_result(actor=actor, call=call, outcome=outcome, output=first.item)
    if first.kind in AUTHORS:
        item = asdict(first.item)
        return [sources.report_message(actor=actor, run=run, author=first.kind, **item)]
    items = [each.item for each in batch]
    return sources.report_content(actor=actor, run=run, kind=first.kind, items=items)


def _awaiting_result(actor: Actor, run: Run, id: str | None) -> Call | None:
    if not id:
        return None
    calls = access.calls(actor).filter(id=id, conversation=run.conversation, executor="harness")
    return calls.filter(dispatched_at__isnull=False, result=None).first()
