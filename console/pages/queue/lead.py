"""The facts that a card, or a row of the queue, puts first."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from agents.gate.label import Label
from agents.models import Call, Tool
from agents.rendering.outgoing import counted, views
from memory.evidence.seen_text import SeenTexts, seen_by_each
from memory.evidence.tracing import Finding, Tracer, task_of
from memory.evidence.values import Value, destinations, values_of

_WARNINGS = 3
_NO_PREVIEW = (
    "The agent has not yet shown what this call would act on. "
    "If you approve now and something is there, you will be asked again."
)


class Destination(NamedTuple):
    value: Value
    findings: Sequence[Finding] = ()

    @property
    def suspect(self) -> Finding | None:
        """The finding, if any, that it or an address in it came only from untrusted text."""
        return next((each for each in self.findings if each.only_untrusted), None)

    @property
    def finding(self) -> Finding | None:
        return self.suspect or next(iter(self.findings), None)


def ranked(
    values: list[Value], label: Label, findings: Mapping[str, list[Finding]]
) -> list[Destination]:
    """Return where a call goes. Suspects come first, so that other recipients cannot bury them."""
    found = (Destination(each, findings.get(each.name, ())) for each in destinations(values, label))
    return sorted(found, key=lambda each: not each.suspect)


def for_rows(calls: Sequence[Call], tools: Mapping[str, Tool]) -> dict[str, dict[str, object]]:
    """Return where each call of a list goes, by its id, in a fixed number of queries."""
    undecided = [each for each in calls if each.state in (Call.State.QUEUED, Call.State.HELD)]
    seen = seen_by_each(undecided)
    return {each.id: _for_row(each, tools[each.tool].label, seen.get(each.id)) for each in calls}


def _for_row(call: Call, label: Label, seen: SeenTexts | None) -> dict[str, object]:
    values, findings = values_of(call.arguments, label), {}
    if seen:
        tracer = Tracer(seen, task_of(call.run), secrets=())  # a row quotes nothing
        findings = tracer.findings_by_name(destinations(values, label), label)
    found = ranked(values, label, findings)
    unseen = [
        note for each in found for note in each.findings if not (note.sightings or note.in_task)
    ]
    # A finding with no sighting has a level only if its search was skipped.
    unchecked = any(note.level or (seen and seen.unsearched) for note in unseen)
    return {
        "lead": [each.value for each in found] or values[:1],
        "suspect": any(each.suspect for each in found),
        "unchecked": unchecked,
    }


def warnings(call: Call, label: Label) -> list[str]:
    """Return sentences such as "body has 1 hidden passage and 1 misleading link."."""
    awaited = call.state == Call.State.QUEUED and call.preview and "output" not in call.preview
    found = [_NO_PREVIEW] if awaited else []
    for value in values_of(call.arguments, label):
        marks = Counter[str]()
        for view in views(value.text, formatted=False):
            marks |= view.marks
        if marks.keys() - {"image"}:
            found.append(f"{value.name} has {counted(marks)}.")
    more = len(found[_WARNINGS:])
    return found[:_WARNINGS] + [f"More values with marks: {more}."] * bool(more)
