"""Finds runs that knew a risky call's arguments before they read anything untrusted.

Such an agent could make or plan the call first. This is only a hint for its author, and allows
nothing: the untrusted text may still be what made the model call.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import OuterRef, Subquery
from django.db.models.functions import Left, Length

from agents import limits
from agents.actors import Actor
from agents.gate.decision import TAINTED_HIGH_RISK
from agents.insights.filters import APPROVED, REJECTED
from agents.insights.scope import Scope
from agents.models import Call, Source, TaintEvent
from agents.text import scalars
from agents.tools import registry

SOURCES_PER_CALL = 5


@dataclass(frozen=True)
class Hint:
    tool: str
    read: str  # the tool whose call tainted the runs
    open: tuple[str, ...]  # arguments that were not yet known, and that a plan may leave open
    runs: list[str]  # newest first


def hints(actor: Actor, scope: Scope) -> list[Hint]:
    calls = _candidates(scope)
    tools = registry.look_up(actor.tenant_id, (call.tool for call in calls))
    trusted = Source.objects.filter(run__in={call.run_id for call in calls}, trusted=True)
    rows = trusted.order_by("-id").values_list(
        "run", "created_at", Left("text", limits.SUGGESTION_CHARS)
    )
    texts = defaultdict(list)
    for run, moment, text in rows[: limits.ORDER_CALLS * SOURCES_PER_CALL]:
        texts[run].append((moment, text))
    found: dict[tuple[str, str, tuple[str, ...]], dict[str, None]] = defaultdict(dict)
    rejected = set()  # tools that get no hint, because review has caught a bad call of theirs
    for call in calls:
        label = tools[call.tool].effective_label
        if label.secret_arguments or label.always_review or not call.read:
            continue  # a hint would tell staff where a secret can be read
        early = "\n".join(text for moment, text in texts[call.run_id] if moment < call.read_at)
        values = {name: list(_values(value)) for name, value in call.arguments.items()}
        late = {name for name in values if not all(_occurs(each, early) for each in values[name])}
        if late <= set(label.open_arguments) and any(values[name] for name in values.keys() - late):
            found[call.tool, call.read, tuple(sorted(late))][call.run_id] = None
            if call.state == Call.State.REJECTED:
                rejected.add(call.tool)
    every = [Hint(*key, list(runs)) for key, runs in found.items() if key[0] not in rejected]
    return sorted(every, key=lambda hint: -len(hint.runs))


def _candidates(scope: Scope) -> list[Any]:
    first = TaintEvent.objects.filter(run=OuterRef("run")).order_by("id")
    called = Subquery(Call.objects.filter(id=OuterRef("ref")).values("tool"))
    rows = scope.calls.filter(
        APPROVED | REJECTED,
        rule=TAINTED_HIGH_RISK.rule,
        content={},
        as_written=None,
        erased_at=None,
    ).annotate(
        size=Length("arguments"),
        read=Subquery(first.values(called=called)[:1]),
        read_at=Subquery(first.values("created_at")[:1]),
    )
    small = rows.filter(size__lte=limits.SUGGESTION_CHARS).order_by("-id")
    fields = ("run_id", "tool", "arguments", "state", "read", "read_at")
    return list(small.values_list(*fields, named=True)[: limits.ORDER_CALLS])


def _values(value: Any) -> Iterator[str]:
    for each in scalars(value):
        if each != "":
            yield each if isinstance(each, str) else json.dumps(each).removesuffix(".0")


def _occurs(value: str, text: str) -> bool:
    """Look for the whole value: 50 is not in 500 or 50.25, nor kim@a.test in joakim@a.test."""
    whole = rf"(?<![\w@])(?<!\w[.,+-]){re.escape(value)}(?![\w@]|[.,-]\w)"
    return value in text and re.search(whole, text) is not None
