"""The namespaces that a run may read and write. Its agent and user decide, never a request."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from agents import audit
from agents.actors import Actor
from agents.db.compiled import compiled
from agents.errors import Conflict, Invalid
from agents.gate.fields import NAME, NAME_RULE
from agents.models import Agent, EndUser, Role, Run
from memory.models import Namespace, Record, WriteLimit


def readable(run: Run) -> dict[str, str]:
    """Map the id of each namespace that the run may read to its name ("" for the user's own)."""
    return dict(_readable(run.user_id, run.agent_id))


@compiled
def _readable(user_id: str, agent_id: str) -> QuerySet[Namespace, tuple[str, str]]:
    own = Namespace.objects.filter(user_id=user_id).values_list("id", "name")
    granted = Namespace.objects.filter(grants__agent_id=agent_id).values_list("id", "name")
    return own.union(granted, all=True)


def writable(run: Run, name: str) -> Namespace | None:
    if not name:
        return of_user(run.user)
    shared = Namespace.objects.filter(tenant_id=run.tenant_id, user=None, name=name)
    return shared.filter(grants__agent_id=run.agent_id, grants__writes=True).first()


def of_user(user: EndUser) -> Namespace:
    found = _of_user(user.id) or Namespace.objects.get_or_create(
        tenant_id=user.tenant_id, user=user
    )
    return found[0]


@compiled
def _of_user(user_id: str) -> QuerySet[Namespace]:
    return Namespace.objects.filter(user_id=user_id)


def records_of(user_id: str) -> QuerySet[Record]:
    return Record.objects.filter(namespace__user_id=user_id)


def writable_kinds(agent_id: str) -> list[str]:
    return list(next(iter(_write_limit(agent_id)), Record.Kind.values))


@compiled
def _write_limit(agent_id: str) -> QuerySet[WriteLimit, list[str]]:
    return WriteLimit.objects.filter(agent_id=agent_id).values_list("kinds", flat=True)


@transaction.atomic
def create_shared(*, actor: Actor, name: str) -> Namespace:
    actor.require(Role.ADMIN)
    if not NAME.fullmatch(name):
        raise Invalid(f"A namespace's name is {NAME_RULE}.")
    namespace, created = Namespace.objects.get_or_create(
        tenant_id=actor.tenant_id, user=None, name=name
    )
    if not created:
        raise Conflict(f"The namespace {name} already exists.")
    audit.record(actor, "namespace.created", namespace.id, name=name)
    return namespace


@transaction.atomic
def set_access(*, actor: Actor, namespace: Namespace, agent: Agent, access: str) -> None:
    """Set an agent's access to a shared namespace: none, read or write."""
    actor.require(Role.ADMIN)
    if not namespace.shared:
        raise Invalid("A user's own namespace is open only to that user's runs.")
    if access not in ("none", "read", "write"):
        raise Invalid("Access is none, read or write.")
    if access == "none":
        namespace.grants.filter(agent=agent).delete()
    else:
        grant = {"tenant_id": actor.tenant_id, "writes": access == "write"}
        namespace.grants.update_or_create(defaults=grant, agent=agent)
    audit.record(actor, "namespace.access_set", namespace.id, agent=agent.id, access=access)


@transaction.atomic
def set_writable_kinds(*, actor: Actor, agent: Agent, kinds: Sequence[str]) -> None:
    actor.require(Role.ADMIN)
    if not set(kinds) <= set(Record.Kind.values):
        raise Invalid(f"The kinds are {', '.join(Record.Kind.values)}.")
    kinds = sorted(set(kinds))
    WriteLimit.objects.update_or_create({"kinds": kinds}, tenant_id=actor.tenant_id, agent=agent)
    audit.record(actor, "agent.kinds_set", agent.id, kinds=kinds)
