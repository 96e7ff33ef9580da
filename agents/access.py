"""Finding the rows that a request names. A row that the actor may not see counts as missing."""

from typing import TypeVar

from django.db.models import Model, QuerySet

from agents.actors import Actor
from agents.db.compiled import compiled
from agents.errors import Forbidden, NotFound
from agents.gate import approvers
from agents.models import Call, EndUser, Role, Run
from agents.text import storable

M = TypeVar("M", bound=Model)


def one(rows: QuerySet[M], id: str) -> M:
    try:
        return rows.get(pk=storable(id))
    except rows.model.DoesNotExist:  # type: ignore[attr-defined]  # missing from the stubs
        raise NotFound(f"No such {rows.model._meta.verbose_name}.") from None


def in_tenant(model: type[M], actor: Actor) -> QuerySet[M]:
    return model._default_manager.filter(tenant_id=actor.tenant_id)


def runs(actor: Actor) -> QuerySet[Run]:
    """Return the runs that the actor may see: an agent's or user's own, or the tenant's."""
    rows = in_tenant(Run, actor)
    if actor.user_id:
        return rows.filter(user_id=actor.user_id)
    return rows.filter(agent_id=actor.id) if actor.kind == "agent" else rows


def run(actor: Actor, id: str) -> Run:
    found = _run(storable(id)) if actor.kind == "agent" else None
    return found[0] if found and found[0].agent_id == actor.id else one(runs(actor), id)


@compiled
def _run(id: str) -> QuerySet[Run]:
    """Filter by id alone: given the agent too, a small database may plan to scan all its runs."""
    return Run.objects.filter(id=id)


def calls(actor: Actor) -> QuerySet[Call]:
    """Return the calls that the actor may read. Of staff, only security reads a user's own."""
    rows = in_tenant(Call, actor)
    if actor.kind == "agent":
        return rows.filter(run__agent_id=actor.id)
    if actor.user_id:
        return rows.filter(run__user_id=actor.user_id)
    return rows.exclude(approver=approvers.USER) if is_kept_from(actor, approvers.USER) else rows


def is_kept_from(actor: Actor, approver: str) -> bool:
    """Return whether the actor is staff who may not read a call with this `approver`."""
    return approver == approvers.USER and actor.is_staff and not actor.has(Role.SECURITY)


def call(actor: Actor, id: str) -> Call:
    """Return one of `calls`. Staff who ask for a user's own are told so, and nothing more."""
    try:
        return one(calls(actor).select_related("run"), id)
    except NotFound:
        if actor.is_staff and (theirs := in_tenant(Call, actor).filter(id=storable(id)).first()):
            raise users_call(theirs) from None
        raise


def users_call(call: Call) -> Forbidden:
    waits = call.state == Call.State.QUEUED
    where = "waits for its user" if waits else "was its user's to decide"
    return Forbidden(
        f"This call {where}. Reviewers neither read nor decide it.",
        code="users_call",
        state=call.state,
    )


def users(actor: Actor) -> QuerySet[EndUser]:
    """Return the users for whom an app speaks."""
    actor.require(Role.APP)
    rows = in_tenant(EndUser, actor)
    return rows.filter(id=actor.user_id) if actor.user_id else rows


def speaking_for(actor: Actor, name: str) -> Actor:
    """Return the named user as the actor of an app's request."""
    if not (user := users(actor).filter(name=storable(name)).first()):
        raise NotFound("No such user.")
    return Actor.of_user(user.tenant_id, user.id, through=actor.name)
