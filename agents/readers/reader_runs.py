"""Starting a reader and taking its answer. It is no child run, so its taint stays with it."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from agents import audit, limits
from agents.actors import Actor
from agents.errors import Conflict, TooLarge
from agents.gate.context import TAINTED
from agents.gate.decision import Verdict, deny
from agents.gate.schema import MISFITS, Misfit, check_schema, fit
from agents.masking import credentials
from agents.models import Reader, Role, Run, Source
from agents.readers.handles import handle_of
from agents.runs import context, lifecycle, people, preconditions, sources, unreported
from agents.runs.context import Cause
from agents.runs.exposures import Entry, hand_off
from agents.runs.sources import Item

ACCEPTED = Verdict("allow", "accepted", "The answer fits the schema.")


@transaction.atomic
def start_reader(*, actor: Actor, planner: Run, schema: dict[str, Any], task: str = "") -> Run:
    """Start a tainted reader. It inherits the planner's context, as the planner writes its task."""
    actor.require(Role.AGENT)
    check_schema(schema)
    planner = context.lock(planner)
    lifecycle.refuse_reader(planner)
    if denial := preconditions.new_call_denial(planner):
        raise Conflict(denial.reason, code=denial.rule)
    if planner.readers.filter(ended_at=None).count() >= limits.LIVE_CHILD_RUNS:
        raise TooLarge(f"A run has at most {limits.LIVE_CHILD_RUNS} live readers. End some.")
    run = Run(
        tenant_id=planner.tenant_id,
        agent=planner.agent,
        user=planner.user,
        task=credentials.masked(task),
        planner=planner,
        lock=planner.lock,
        draws_on=planner.budgeted_as,
        metadata=planner.metadata,
    )
    run.conversation, run.family, run.log = planner.conversation, run.id, run.id
    people.introduce(run, None, [planner])
    run.save(force_insert=True)
    Reader.objects.create(run=run, schema=schema)
    audit.record(actor, "run.started", run.id, user=run.user_id, planner=planner.id)
    inherited, why = planner.context.join(TAINTED), (Cause.READER, planner.id)
    context.propagate(actor, run, inherited, [hand_off(planner)], why=why)
    return run


@transaction.atomic
def answer(*, actor: Actor, run: Run, fields: Any) -> Verdict:
    """Give the planner an answer that fits the schema, and end the reader. A misfit may retry."""
    actor.require(Role.AGENT)
    run = context.lock(run)
    if run.planner is None:
        raise Conflict("This run is no reader.", code="not_a_reader")
    planner = context.lock(run.planner)
    if denial := preconditions.new_call_denial(run) or preconditions.dispatch_denial(planner):
        return denial
    texts: list[Source] = []
    read = unreported.context_of(run).without_taint()

    def to_handle(text: str) -> str:
        kind, origin = Source.Kind.READER_ANSWER, f"pratique:reader/{run.id}"
        inherited = {"private": read.private, "audience": read.audience}
        texts.append(sources.new_source(run, kind, Item(text, origin), trusted=False, **inherited))
        return handle_of(texts[-1].id)

    try:
        run.reader.fields = fit(run.reader.schema, fields, to_handle)
    except Misfit as misfit:
        verdict = deny(misfit.code, MISFITS[misfit.code])
    else:
        verdict = ACCEPTED
        sources.keep(actor, run, texts, None)
        run.reader.save(update_fields=["fields"])
        run.ended_at = timezone.now()
        run.save(update_fields=["ended_at"])
    # Even an error code depends on what was read, so the planner always gains the lineage. That
    # includes the reader itself, so that a quarantine of its run reaches the planner.
    entries = [hand_off(run, run.id, indirect=True)]
    if verdict == ACCEPTED:  # named apart, so that a handle is found in the planner's own log
        entries += [Entry(each.id, indirect=True) for each in texts]
    context.propagate(actor, planner, read, entries)
    audit.record(actor, "reader.answered", run.id, planner=planner.id, rule=verdict.rule)
    return preconditions.ineligibility(planner) or verdict


@transaction.atomic
def fields_of(run: Run) -> tuple[Verdict, Any]:
    """Return the reader's accepted answer, or a denial if what it read is no longer eligible."""
    run = context.lock(run)
    denial = preconditions.ineligibility(run)
    return (denial, None) if denial else (ACCEPTED, run.reader.fields)
