"""A tenant's named audiences, and what the gate knows of the people round a run."""

from collections.abc import Mapping
from functools import lru_cache

from django.db import transaction

from agents import audit
from agents.actors import Actor
from agents.db import locks
from agents.gate.audience import Directory, Named, People, User
from agents.ids import new_id
from agents.models import NamedAudience, Role, Run, Tenant


def people_of(run: Run) -> People:
    """Costs no query for a locked run, unless the audiences have changed."""
    user = User(run.user.name, tuple(run.addresses))
    return People(user, directory_of(run.tenant), not (run.unattended and run.agent.unattended))


def directory_of(tenant: Tenant) -> Directory:
    return _directory(tenant.id, tenant.audiences_version)


@lru_cache(256)
def _directory(tenant_id: str, version: str) -> Directory:
    return Directory(named_in(tenant_id) if version else {})


def named_in(tenant_id: str) -> dict[str, Named]:
    rows = NamedAudience.objects.filter(tenant_id=tenant_id).order_by("name")
    return {row.name: Named(tuple(row.members), row.address) for row in rows}


@transaction.atomic
def save(*, actor: Actor, audiences: Mapping[str, Named]) -> list[str]:
    """Create or replace these audiences, and return the names of those that changed."""
    actor.require(Role.ADMIN)
    locks.exclusive(actor.tenant_id)  # so that no call is being judged meanwhile
    before = named_in(actor.tenant_id)
    changed = [name for name, each in audiences.items() if each != before.get(name)]
    for name in changed:
        fields = {"members": list(audiences[name].members), "address": audiences[name].address}
        row, _ = NamedAudience.objects.update_or_create(
            fields, tenant_id=actor.tenant_id, name=name
        )
        audit.record(actor, "audience.saved", row.id, name=name, members=len(row.members))
    if changed:
        Tenant.objects.filter(id=actor.tenant_id).update(audiences_version=new_id("ver"))
    return changed
