"""Starting and ending runs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.db import transaction
from django.utils import timezone

from agents import access, audit, limits
from agents.actors import Actor
from agents.audiences import user_of
from agents.db import locks
from agents.errors import Conflict, Invalid, TooLarge
from agents.gate.context import from_message
from agents.masking import credentials
from agents.models import EndUser, Mark, Plan, Role, Run
from agents.runs import context, people, preconditions, unreported
from agents.runs.ancestry import tree_of
from agents.runs.context import Cause
from agents.runs.exposures import hand_off
from agents.runs.writers import outsiders_write_to
from agents.text import canonical


@transaction.atomic
def start_run(
    *,
    actor: Actor,
    user: str,
    task: str = "",
    parent: str | None = None,
    continues: str | None = None,
    rebuilds: str | None = None,
    branch_of: str | None = None,
    plan_values: dict[str, Any] | None = None,
    addresses: Sequence[str] | None = None,
    metadata: dict[str, Any] | None = None,
) -> Run:
    """Start a run. A child, branch or continuation inherits a context; a rebuild does not.

    The other run may belong to any agent of the tenant: that is how agents hand work on.
    """
    actor.require(Role.AGENT)
    if branch_of and (parent or continues):
        raise Invalid("branch_of: a branch takes neither `parent` nor `continues`.")
    locks.share_tenant(actor.tenant_id)
    end_user, _ = EndUser.objects.get_or_create(tenant_id=actor.tenant_id, name=user)
    run = Run(
        tenant_id=actor.tenant_id, agent_id=actor.id, user=end_user, task=credentials.masked(task)
    )
    run.conversation = run.family = run.log = run.id
    inherited = bool(parent or continues or branch_of)
    run.plan_values = _checked_values(plan_values or {}, inherited=inherited)
    given = {"parent": parent, "continues": continues, "rebuilds": rebuilds, "branch_of": branch_of}
    links = {relation: id for relation, id in given.items() if id}
    context.lock_all([_linkable_run(actor, run, id, name).id for name, id in links.items()])
    if rebuilds:
        run.rebuilds = _linkable_run(actor, run, rebuilds, "rebuilds")
        if rebuilds in (parent, continues, branch_of):
            raise Invalid("A rebuild inherits nothing from the run it rebuilds.")
        if not preconditions.current(run.rebuilds).paused_at:
            raise Conflict("Only a paused run can be rebuilt.", code="not_paused")
    if continues:
        run.continues = _link(_linkable_run(actor, run, continues, "continues"))
    if parent:
        run.parent = _link(_linkable_run(actor, run, parent, "parent"))
        run.family = run.parent.family
    if branch_of:
        run.branch_of = _link(_linkable_run(actor, run, branch_of, "branch_of"))
    if above := run.parent or run.branch_of:
        run.depth = above.depth + 1
        _check_room_under(above)
    predecessors = [other for other in (above, run.continues) if other]
    if predecessors:
        run.conversation = predecessors[0].conversation
        run.log = run.id if branch_of else predecessors[0].log
    handed_on_by = [*predecessors, run.rebuilds] if run.rebuilds else predecessors
    if source := run.rebuilds or next(iter(predecessors), None):
        run.draws_on, run.metadata = source.budgeted_as, source.metadata
    if metadata is not None:
        run.metadata = _within(limits.METADATA_BYTES, metadata, "metadata")
    run.from_outsiders = any(map(outsiders_write_to, handed_on_by))
    people.introduce(run, addresses, handed_on_by)
    _share_lock(run, predecessors)
    run.save(force_insert=True)
    audit.record(actor, "run.started", run.id, user=end_user.id, **links)
    if above and above.ended_at:  # an ended parent lacks what its family read since
        root = Run.objects.get(id=above.family)
        _inherit(actor, run, root, Cause.RELATED_RUN, alone=bool(branch_of))
    elif above:
        _inherit(actor, run, above, Cause.RELATED_RUN, alone=True)
    if run.continues:
        _inherit(actor, run, run.continues, Cause.CONTINUED_RUN)
    people.require_reader(run)
    if task:  # the task is in the model's prompt, so it counts as a message
        message = replace(from_message(user_of(run), private=True), tainted=outsiders_write_to(run))
        context.propagate(actor, run, message, why=(Cause.OUTSIDER_MESSAGE, run.agent_id))
    if any(other.paused_at for other in predecessors):  # the pause is inherited with the context
        preconditions.pause(run.tenant_id, [run.id])
        run.refresh_from_db()
    elif run.position:
        preconditions.ineligibility(run)
    return run


@transaction.atomic
def end_run(*, actor: Actor, run: Run) -> Run:
    """Stop new calls. Queued and approved ones go on, and results can still be reported."""
    actor.require(Role.AGENT, Role.ADMIN, Role.SECURITY)
    run = context.lock(run)
    if not run.ended_at:
        run.ended_at = timezone.now()
        run.save(update_fields=["ended_at"])
        audit.record(actor, "run.ended", run.id)
    return run


def refuse_reader(run: Run) -> None:
    if run.planner_id:
        raise Conflict("A reader hands its context to no other run.", code="reader_run")


def _checked_values(values: dict[str, Any], *, inherited: bool) -> dict[str, Any]:
    if values and inherited:  # a model has run by now, and may have chosen the values
        raise Invalid("plan_values: a child, branch or continuation keeps those of its first run.")
    return _within(limits.PLAN_BYTES, values, "plan_values")


def _within(most: int, values: dict[str, Any], name: str) -> dict[str, Any]:
    if len(canonical(values, what=name).encode()) > most:
        raise TooLarge(f"{name}: at most {most} bytes of JSON.")
    return values


def _linkable_run(actor: Actor, run: Run, id: str, relation: str) -> Run:
    other = access.named_run(access.in_tenant(Run, actor), actor, id)
    if other.user_id != run.user_id:
        raise Invalid(f"{relation}: that run is for another user.", code="other_user")
    refuse_reader(other)
    return other


def _link(other: Run) -> Run:
    other = context.lock(other)
    if not other.linked:
        other.linked = True
        other.save(update_fields=["linked"])
    return other


def _share_lock(run: Run, others: list[Run]) -> None:
    """Give the run, and all that is linked to the others, the oldest of the others' locks."""
    run.lock, *younger = sorted({other.lock for other in others} or {run.id})
    for rows in (Run.objects, Plan.objects, Mark.objects) if younger else ():
        rows.filter(lock__in=younger).update(lock=run.lock)


def _inherit(actor: Actor, run: Run, other: Run, cause: Cause, *, alone: bool = False) -> None:
    why = (cause, other.id)
    # Only within one conversation does the gate know of the other's unreported output.
    given = (
        other.context if other.conversation == run.conversation else unreported.context_of(other)
    )
    context.propagate(actor, run, given, [hand_off(other)], why=why, alone=alone)


def _check_room_under(parent: Run) -> None:
    if parent.depth >= limits.RUN_DEPTH:
        raise TooLarge(f"Child runs and branches nest at most {limits.RUN_DEPTH} deep.")
    if tree_of(parent).filter(ended_at=None).count() > limits.LIVE_CHILD_RUNS:
        raise TooLarge(f"A run has at most {limits.LIVE_CHILD_RUNS} live descendants. End some.")
