"""Handles: names for untrusted text, which a clean run can pass on without reading it.

The text is a source, so quarantine and erasure reach it as they do any other.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Length

from agents import audit, erasure_hold, limits
from agents.actors import Actor
from agents.errors import TooLarge
from agents.gate.context import TAINTED
from agents.gate.decision import Verdict, deny
from agents.masking.echoes import as_reported
from agents.models import Call, Role, Run, Source
from agents.runs import context, exposures, people, preconditions
from agents.runs.context import Cause
from agents.runs.sources import context_of
from agents.text import strings

HANDLE = re.compile(r"hdl_[0-9a-v]{24}")

RESOLVED = Verdict("allow", "resolved", "The handles are replaced by their text.")
UNKNOWN_HANDLE = deny("unknown_handle", "This run was given no such handle, or its text is gone.")
KEYS_CLASH = deny("handle_clash", "With its handles resolved, an object has the same key twice.")


class Unresolvable(Exception):
    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.rule)
        self.verdict = verdict


def handle_of(source_id: str) -> str:
    return "hdl_" + source_id.removeprefix("src_")


def named_in(value: Any) -> Counter[str]:
    """Count the handles anywhere in a JSON value, within its strings and its keys."""
    return Counter(handle for text in strings(value) for handle in HANDLE.findall(text))


def hides_handle_text(call: Call) -> bool:
    """Return whether the call holds handles' text that its run, being clean, must not be shown."""
    return call.as_written is not None and not call.run.tainted


def substitute(run: Run, value: Any, *, most: int) -> tuple[Any, list[Source]]:
    """Return `value` with text for its handles, and that text's sources. The caller must taint."""
    if not (named := named_in(value)):
        return value, []
    erasure_hold.check(run.tenant)
    if len(named) > limits.READER_VALUES:
        raise TooLarge(f"A request names at most {limits.READER_VALUES} handles.")
    held = _held(run, named)
    sizes = {handle_of(id): size for id, size in held.values_list("id", Length("text"))}
    if sum(size * named[handle] for handle, size in sizes.items()) > most:
        raise TooLarge(f"The handles stand for more than {most} characters.")
    found = [source for source in held.order_by("id") if source.has_plain_digest]
    if len(found) < len(named):
        raise Unresolvable(UNKNOWN_HANDLE)
    if not all(people.may_show(run, audience) for audience in {each.audience for each in found}):
        raise Unresolvable(people.NOT_SHOWN)
    return _replaced(value, {handle_of(each.id): as_reported(each) for each in found}), found


@transaction.atomic
def resolve(*, actor: Actor, run: Run, value: Any) -> tuple[Verdict, Any]:
    """Give a run the text behind the handles in `value`, and taint it."""
    actor.require(Role.AGENT)
    run = context.lock(run)
    if denial := preconditions.new_call_denial(run):
        return denial, None
    try:
        value, found = substitute(run, value, most=limits.SOURCE_CHARS)
    except Unresolvable as error:
        return error.verdict, None
    if found:
        why = None if run.tainted else (Cause.HANDLE, found[0].id)
        context.propagate(actor, run, context_of(found).join(TAINTED), why=why)
        audit.record(actor, "handle.resolved", run.id, sources=[each.id for each in found])
    return RESOLVED, value


def _held(run: Run, handles: Collection[str]) -> QuerySet[Source]:
    """Return the handles' sources, if the run is exposed to them and they are the same user's."""
    ids = ["src_" + handle.removeprefix("hdl_") for handle in handles]
    seen = exposures.among(run, ids, shown=False)
    behind_handle = Q(kind=Source.Kind.READER_ANSWER) | Q(call__as_written__isnull=False)
    return Source.objects.filter(behind_handle, id__in=seen, run__user_id=run.user_id)


def _replaced(value: Any, texts: Mapping[str, str]) -> Any:
    """Replace handles in one pass: a handle inside a handle's text is an attacker's, and stays."""
    if isinstance(value, str):
        return HANDLE.sub(lambda handle: texts[handle[0]], value)
    if isinstance(value, list):
        return [_replaced(item, texts) for item in value]
    if not isinstance(value, dict):
        return value
    replaced = {_replaced(key, texts): _replaced(item, texts) for key, item in value.items()}
    if len(replaced) < len(value):
        raise Unresolvable(KEYS_CLASH)
    return replaced
