"""Recording the outcome of a dispatched call."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.db import transaction

from agents import audit, states
from agents.actors import Actor
from agents.audiences import people_of
from agents.calls import budgets, lease, locking
from agents.gate import urls
from agents.gate.arguments import urls_in
from agents.gate.audience import EVERYONE, PUBLIC, UNSTATED
from agents.gate.context import CLEAN, Context, from_call, from_result
from agents.gate.label import Label
from agents.masking import echoes, finished_calls
from agents.masking.arguments import secret_values
from agents.masking.spellings import Secrets
from agents.models import Call, Source
from agents.readers.handles import hides_handle_text
from agents.runs import people, sources, stores
from agents.runs.context import Cause
from agents.runs.sources import Item
from agents.states import State
from agents.tools import registry, successes

_REASON_FOR_RESULT = {
    State.SUCCEEDED: "The call ran.",
    State.FAILED: "The call failed.",
    State.UNKNOWN: "The call may or may not have taken effect. Do not repeat it.",
}
_REASON_FOR_FINDING = {
    State.SUCCEEDED: "A person found that the call took effect. Do not repeat it.",
    State.FAILED: "A person found that the call did not take effect.",
}
_SETTLEMENT = ("settled_by", "evidence")  # a person's keys in a receipt; a result removes them
_EDITED = " A reviewer had changed its arguments: `arguments` shows what really ran."
_WITHHELD = " Its result is withheld, as this run's user may not learn it. Tell them so."


@transaction.atomic
def report_result(
    *,
    actor: Actor,
    call: Call,
    outcome: State,
    output: Item,
    results: Sequence[Item] = (),
    receipt: dict[str, Any] | None = None,
) -> list[Source]:
    """Keep the output or error text, and each of a search's `results`, as sources of the run.

    A result is accepted however late, and whatever became of the run: the model may have seen it.
    If the run's user may not learn some part, all of it is withheld, and the run gains nothing.
    """
    call = lease.lock_as_executor(actor, call)
    settled = "settled_by" in call.receipt
    if not call.dispatched_at or (call.result_id and call.state != State.UNKNOWN and not settled):
        raise states.wrong_state(call)
    exact = finished_calls.unmask(call) and not call.erased_at  # a late result finds it masked
    run, label = call.run, registry.tool_named(call.tenant_id, call.tool).effective_label

    # The label, or a store that the tool reads, may have changed while it ran.
    read = stores.totals(call.tenant_id, stores.read_by(call, label))
    gained = from_call(label, CLEAN.join(*(each.context for each in read)), people_of(run))
    call.output_trusted &= not gained.tainted
    kind = Source.Kind.TOOL_OUTPUT if outcome == State.SUCCEEDED else Source.Kind.TOOL_ERROR
    fallback, items = _uri_of(call, label), (output, *results)
    kept = [
        sources.new_source(
            run,
            kind,
            Item(item.text, item.uri or fallback, item.truncated),
            call=call,
            trusted=call.output_trusted,
            private=label.private,
            **fields,
        )
        for item, fields in zip(items, _audiences(call, label, gained, items), strict=True)
    ]
    withheld = kept[0].withheld
    uris = [source.uri for source in kept]
    secrets = Secrets(secret_values(call.arguments, label.secret_arguments))
    echoes.mask(call, kept, secrets)
    if call.erased_at:  # the result may repeat what was erased, and nobody can tell which part
        receipt, kept = None, [_without_text(source) for source in kept]
    if withheld:
        sources.keep_withheld(kept)
    else:
        stores.receive(actor, call, read)
        _keep_as_seen(actor, call, kept)
    if not (settled and outcome == State.UNKNOWN):
        _count(call, outcome)  # first, as budgets are locked before stores
    stores.write(call, label, starting=False, unseen=sources.context_of(kept if withheld else ()))
    if label.search and outcome == State.SUCCEEDED and exact:
        found = set(urls.not_echoed(uris, [call.arguments, call.content])) - {fallback}
        sources.remember_urls(pair for pair in zip(kept, uris, strict=True) if pair[1] in found)

    if settled and outcome == State.UNKNOWN:  # the person knows more than this report does
        audit.record(actor, "call.reported", call.id, source=kept[0].id)
        return kept
    merged = {**call.receipt, **echoes.masked_receipt(call, receipt or {}, secrets)}
    call.receipt = {name: merged[name] for name in merged if name not in _SETTLEMENT}
    call.result = kept[0]
    reason = _REASON_FOR_RESULT[outcome] + (_EDITED if call.edited else "")
    reason += _WITHHELD if withheld else ""
    states.move(actor, call, outcome, reason=reason, source=kept[0].id)
    return kept


def _audiences(
    call: Call, label: Label, gained: Context, items: Sequence[Item]
) -> list[dict[str, Any]]:
    """Return the columns that say who may learn the output, and then each separate result."""
    of_all, *own = (people.recorded(call.run, item.audience) for item in items)
    if of_all is None and own and None not in own:  # its results say all that there is to say
        of_all = frozenset([PUBLIC])
    readers = [of_all, *(of_all if each is None else each for each in own)]
    parts = [from_result(label, each) for each in readers]
    shown = all(people.may_show(call.run, each.audience) for each in (gained, *parts))
    # The output repeats its separate results, and any of them can echo the call.
    common = call.context.join(gained, parts[0])
    contexts = [common.join(*parts), *map(common.join, parts[1:])]
    return [
        {
            "audience": context.audience,
            "own_audience": None if entries is None else sorted(entries),
            "withheld": not shown or _was_withheld(call),
        }
        for entries, context in zip(readers, contexts, strict=True)
    ]


def _was_withheld(call: Call) -> bool:
    """Return whether an earlier result was withheld. The call's receipt may still repeat it."""
    return bool(call.result and call.result.withheld)


def _keep_as_seen(actor: Actor, call: Call, kept: list[Source]) -> None:
    if hides_handle_text(call):  # the worker ran it, and the output may echo the text
        sources.keep_behind_handles(actor, call.run, kept)
    else:
        sources.keep(actor, call.run, kept, None if call.run.tainted else Cause.SOURCE_CALL)


def record_finding(actor: Actor, call: Call, *, succeeded: bool, evidence: str) -> None:
    """Record the outcome that a person found for a locked call, in place of any error result.

    Such an error may say that nothing happened, which would invite the model to repeat the call.
    """
    outcome = State.SUCCEEDED if succeeded else State.FAILED
    reason = _REASON_FOR_FINDING[outcome] + (_EDITED if call.edited else "")
    kind = Source.Kind.TOOL_OUTPUT if succeeded else Source.Kind.TOOL_ERROR
    # The id makes the text unique, so quarantining it catches no other call's finding as a copy.
    item = Item(f"{_REASON_FOR_FINDING[outcome]} (Call {call.id})", f"pratique:call/{call.id}")
    # The model may have seen an output that was never reported, and so stated no audience.
    label = registry.tool_named(call.tenant_id, call.tool).effective_label
    unseen = UNSTATED if label.private and not call.result else EVERYONE
    call.result = sources.new_source(
        call.run,
        kind,
        item,
        call=call,
        trusted=True,
        private=False,
        audience=(call.result or call).audience.narrow(unseen),
        withheld=_was_withheld(call),
    )
    call.receipt = {**call.receipt, "settled_by": actor.name, "evidence": evidence}
    if call.result.withheld:
        sources.keep_withheld([call.result])
    else:
        sources.keep(actor, call.run, [call.result], None)
    _count(call, outcome)
    states.move(actor, call, outcome, reason=reason, settled=True)


def _count(call: Call, outcome: State) -> None:
    """Tell budgets and prerequisites of the outcome that the call is about to get."""
    budgets.settle(call, outcome)
    if outcome == State.SUCCEEDED:
        successes.add(call)


def _without_text(source: Source) -> Source:
    source.text, source.uri = "", source.origin or "pratique:erased"
    source.digest, source.erased_at = audit.keyed(source.digest), source.created_at
    return source


@transaction.atomic
def assume_seen(*, actor: Actor, call: Call, code: str, stated: Sequence[Any] = ()) -> None:
    """Treat a refused result as seen by the model: taint the run, unless the output is trusted."""
    call = locking.lock(call)
    label = registry.tool_named(call.tenant_id, call.tool).effective_label
    gained = from_call(label, stores.context_read(call, label), people_of(call.run))
    trusted = bool(call.dispatched_at and call.output_trusted) and not gained.tainted
    text = replace(sources.UNKNOWN_TEXT.join(gained), tainted=not trusted)
    call.run = sources.assume_seen(actor=actor, run=call.run, code=code, text=text, stated=stated)
    if stated and call.dispatched_at:
        stores.write(call, label, starting=False)


def _uri_of(call: Call, label: Label) -> str:
    fetched = [url for url in urls_in(label, call.arguments) if isinstance(url, str)]
    return fetched[0] if fetched else f"pratique:tool/{call.tool}"
