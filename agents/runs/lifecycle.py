"""Starting and ending runs."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from agents import access, audit, limits
from agents.actors import Actor
from agents.db import locks
from agents.errors import Conflict, Invalid, TooLarge
from agents.gate.context import Context
from agents.models import EndUser, Mark, Plan, Role, Run
from agents.runs import context, preconditions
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
    plan_values: dict[str, Any] | None = None,
) -> Run:
    """Start a run. A child or continuation inherits the other run's context; a rebuild does not.

    The other run may belong to any agent of the tenant: that is how agents hand work on.
    """
    actor.require(Role.AGENT)
    locks.share_tenant(actor.tenant_id)
    end_user, _ = EndUser.objects.get_or_create(tenant_id=actor.tenant_id, name=user)
    run = Run(tenant_id=actor.tenant_id, agent_id=actor.id, user=end_user, task=task)
    run.conversation = run.family = run.log = run.id
    run.plan_values = _checked_values(plan_values or {}, inherited=bool(parent or continues))
    given = {"parent": parent, "continues": continues, "rebuilds": rebuilds}
    links = {relation: id for relation, id in given.items() if id}
    context.lock_all([_linkable_run(actor, run, id, name).id for name, id in links.items()])
    if rebuilds:
        run.rebuilds = _linkable_run(actor, run, rebuilds, "rebuilds")
        if rebuilds in (parent, continues):
            raise Invalid("A rebuild inherits nothing from the run it rebuilds.")
        if not preconditions.current(run.rebuilds).paused_at:
            raise Conflict("Only a paused run can be rebuilt.", code="not_paused")
    if continues:
        run.continues = _link(_linkable_run(actor, run, continues, "continues"))
    if parent:
        run.parent = _link(_linkable_run(actor, run, parent, "parent"))
        run.family, run.depth = run.parent.family, run.parent.depth + 1
        _check_family_size(run)
    predecessors = [other for other in (run.parent, run.continues) if other]
    if predecessors:
        run.conversation, run.log = predecessors[0].conversation, predecessors[0].log
    run.from_outsiders = any(map(outsiders_write_to, filter(None, [*predecessors, run.rebuilds])))
    _share_lock(run, predecessors)
    run.save(force_insert=True)
    audit.record(actor, "run.started", run.id, user=end_user.id, **links)
    if run.parent and run.parent.ended_at:  # an ended parent lacks what its family read since
        _inherit(actor, run, Run.objects.get(id=run.family), Cause.RELATED_RUN)
    elif run.parent:
        _inherit(actor, run, run.parent, Cause.RELATED_RUN, alone=True)
    if run.continues:
        _inherit(actor, run, run.continues, Cause.CONTINUED_RUN)
    if task:  # the task is in the model's prompt, so it counts as a message
        message = Context(tainted=outsiders_write_to(run), private=True)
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
        raise Invalid("plan_values: a child or a continuation keeps those of its first run.")
    if len(canonical(values, what="plan_values").encode()) > limits.PLAN_BYTES:
        raise TooLarge(f"plan_values: at most {limits.PLAN_BYTES} bytes of JSON.")
    return values


def _linkable_run(actor: Actor, run: Run, id: str, relation: str) -> Run:
    other = access.one(access.in_tenant(Run, actor), id)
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
    context.propagate(actor, run, other.context, [hand_off(other)], why=why, alone=alone)


def _check_family_size(run: Run) -> None:
    if run.depth > limits.RUN_DEPTH:
        raise TooLarge(f"Child runs nest at most {limits.RUN_DEPTH} deep.")
    if Run.objects.filter(family=run.family, ended_at=None).count() > limits.LIVE_CHILD_RUNS:
        raise TooLarge(f"A run has at most {limits.LIVE_CHILD_RUNS} live descendants. End some.")
