"""Finding the rows that a request names. A row that the actor may not see counts as missing."""

from functools import cache
from typing import TypeVar

from django.db.models import Model, QuerySet

from agents.actors import Actor
from agents.db.compiled import compiled
from agents.errors import Forbidden, NotFound
from agents.gate import approvers
from agents.ids import first_id
from agents.models import Call, EndUser, Horizon, Role, Run, Source
from agents.text import storable

M = TypeVar("M", bound=Model)
_EXPIRED = "No such run. Retention has deleted conversations of that age. Start a new one."


def one(rows: QuerySet[M], id: str) -> M:
    try:
        return rows.get(pk=storable(id))
    except rows.model.DoesNotExist:  # type: ignore[attr-defined]  # missing from the stubs
        raise NotFound(f"No such {rows.model._meta.verbose_name}.") from None


def named_run(rows: QuerySet[Run], actor: Actor, id: str) -> Run:
    """Do what `one` does, but say so if retention may have deleted the run.

    A client must not take such a run for a stranger's, and go on without its context.
    """
    try:
        return one(rows, id)
    except NotFound:
        before = Horizon.of(actor.tenant_id).pruned_before
        old = before and "run_" < id < first_id("run", before)
        if old and not in_tenant(Run, actor).filter(id=storable(id)).exists():
            raise NotFound(_EXPIRED, code="run_expired") from None
        raise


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
    own = found and found[0].agent_id == actor.id
    return found[0] if found and own else named_run(runs(actor), actor, id)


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
    return rows.exclude(approver=approvers.USER) if Privacy(actor).applies else rows


def call(actor: Actor, id: str) -> Call:
    """Return a call that the actor may read. Staff who ask for a user's own are told so."""
    rows = in_tenant(Call, actor) if actor.is_staff else calls(actor)
    found = one(rows.select_related("run"), id)
    if Privacy(actor).hides_call(found):
        raise users_call(found)
    return found


class Privacy:
    """What is kept from reviewers and admins because users decide it. Security staff read all.

    That is a user's own call. While a conversation has such calls and none for staff, it is also
    the calls that nobody was asked about and the sources, which would tell as much.
    """

    def __init__(self, actor: Actor) -> None:
        self.applies = actor.is_staff and not actor.has(Role.SECURITY)
        self._users_alone = cache(_asks_only_its_user)

    def hides_call(self, call: Call) -> bool:
        if not self.applies or call.approver:
            return self.applies and call.approver == approvers.USER
        staff_settle = call.state == Call.State.UNKNOWN or "settled_by" in call.receipt
        return not staff_settle and self._users_alone(call.run.lock)

    def hides_source(self, source: Source) -> bool:
        of_users_call = source.call is not None and source.call.approver == approvers.USER
        return self.applies and (of_users_call or self._users_alone(source.run.lock))


def _asks_only_its_user(lock: str) -> bool:
    asked = Call.objects.filter(run__lock=lock).exclude(approver="")
    return set(asked.values_list("approver", flat=True).distinct()) == {approvers.USER}


def users_call(call: Call) -> Forbidden:
    where = "was its user's to decide" if call.approver else "is in its user's own conversation"
    if call.state == Call.State.QUEUED:
        where = "waits for its user"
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


def is_newcomer(actor: Actor, name: str) -> bool:
    """Return whether an app of the whole tenant names a user who has had no run yet."""
    unbound = actor.has(Role.APP) and not actor.user_id
    return unbound and not users(actor).filter(name=storable(name)).exists()
