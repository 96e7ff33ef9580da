"""Tests for labels: a TOML file with one `[[cases]]` table for each expected decision."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from agents.errors import Invalid
from agents.gate.context import TAINTED, Context
from agents.gate.decision import Situation, decide
from agents.gate.label import UNLABELLED, Label
from agents.insights.replay import flow
from agents.runs.places import Place
from agents.text import canonical
from agents.tools.labelfile import lower_keys, read_toml

_SHAPE = "Each case is a table headed [[cases]]."
_TEXT, _FLAG, _TEXTS = (str, "text in quotes"), (bool, "true or false"), (list, "a list of texts")
_FIELDS: dict[str, tuple[type, str]] = {
    **dict.fromkeys(("name", "tool", "expect", "rule"), _TEXT),
    **dict.fromkeys(("tainted", "private", "reader", "unlabelled"), _FLAG),
    **dict.fromkeys(("after", "known_urls", "tainted_stores"), _TEXTS),
    "arguments": (dict, "a table"),
}


@dataclass(frozen=True)
class Case:
    number: int
    tool: str
    expect: str
    name: str = ""
    rule: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    after: list[str] = field(default_factory=list)  # the tools that the run has called, in order
    tainted: bool = False
    private: bool = False
    reader: bool = False
    known_urls: list[str] = field(default_factory=list)
    tainted_stores: list[str] = field(default_factory=list)
    unlabelled: bool = False

    @property
    def title(self) -> str:
        return f"case {self.number}, {self.name or self.tool!r}"


def parse_cases(data: bytes) -> list[Case]:
    document = lower_keys(read_toml(data, "case file"), "The case file")
    cases = document.pop("cases", [])
    if document:
        raise Invalid(f"{next(iter(document))!r:.80} has no place in a case file. {_SHAPE}")
    if not isinstance(cases, list) or not all(isinstance(each, dict) for each in cases):
        raise Invalid(f"cases is not a list of tables. {_SHAPE}")
    if not cases:  # otherwise a file that lost its cases would always pass
        raise Invalid(f"The case file has no cases. {_SHAPE}")
    return [_case(number, given) for number, given in enumerate(cases, 1)]


def failure(case: Case, labels: Mapping[str, Label]) -> str:
    """Run one case. Return how the decision differs from the expected one, or "" if it passes."""
    # A misspelt tool is gated like any unlabelled one, and so would pass most cases.
    missing = [name for name in (*case.after, case.tool) if name not in labels]
    if missing and not case.unlabelled:
        hint = _hint(missing[0], labels) or " If that is the point, add unlabelled = true."
        return f"{missing[0]!r} has no label.{hint}"
    run, stores = flow.Family(Context(case.tainted or case.reader, case.private)), flow.Stores()
    for name in case.tainted_stores:
        stores.write(Place(name), TAINTED)
    for name in case.after:
        earlier = flow.Use(labels.get(name, UNLABELLED), "", {})
        flow.dispatch(run, run.context, earlier, stores)
    label = labels.get(case.tool, UNLABELLED)
    situation = Situation(
        run.context,
        frozenset(case.known_urls),
        stores=stores.read_by(flow.Use(label, "", case.arguments)),
        reader=case.reader,
    )
    verdict = decide(situation, label, case.arguments)
    if verdict.decision == case.expect and case.rule in ("", verdict.rule):
        return ""
    expected = f"{case.expect} ({case.rule})" if case.rule else case.expect
    now = run.context
    state = f"{'tainted' if now.tainted else 'clean'} and {'' if now.private else 'not '}private"
    return f"expected {expected}, got {verdict.decision} ({verdict.rule}). The run was {state}."


def _case(number: int, given: dict[str, Any]) -> Case:
    where = f"Case {number}"
    given = lower_keys(given, where)
    for name, value in given.items():
        if name not in _FIELDS:
            raise Invalid(f"{where} has no field {name!r:.80}.{_hint(name, _FIELDS)}")
        kind, words = _FIELDS[name]
        items = value if isinstance(value, list) else []
        if not isinstance(value, kind) or not all(isinstance(item, str) for item in items):
            raise Invalid(f"{where}: {name} must be {words}, not {value!r:.80}.")
    if "tool" not in given:
        raise Invalid(f"{where} names no tool.")
    expect = given.pop("expect", "").strip().lower()
    if expect not in ("allow", "review", "deny"):
        raise Invalid(f'{where}: expect must be "allow", "review" or "deny".')
    try:
        canonical(given.get("arguments", {}), what="arguments")
    except (Invalid, RecursionError):
        raise Invalid(
            f"{where}: arguments must be JSON. Put a date or a huge number in quotes."
        ) from None
    return Case(number, expect=expect, **{**given, "rule": given.get("rule", "").lower()})


def _hint(name: str, known: Mapping[str, object]) -> str:
    close = difflib.get_close_matches(name, known, n=1, cutoff=0.75)
    return f" Did you mean {close[0]}?" if close else ""
