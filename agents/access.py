"""Finding the rows that a request names. A row that the actor may not see counts as missing."""

from typing import TypeVar

from django.db.models import Model, QuerySet

from agents.actors import Actor
from agents.db.compiled import compiled
from agents.errors import NotFound
from agents.models import Call, Run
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
    """Return the runs that the actor may see: an agent's own, or for staff the tenant's."""
    rows = in_tenant(Run, actor)
    return rows.filter(agent_id=actor.id) if actor.kind == "agent" else rows


def run(actor: Actor, id: str) -> Run:
    found = _run(storable(id)) if actor.kind == "agent" else None
    return found[0] if found and found[0].agent_id == actor.id else one(runs(actor), id)


@compiled
def _run(id: str) -> QuerySet[Run]:
    """Filter by id alone: given the agent too, a small database may plan to scan all its runs."""
    return Run.objects.filter(id=id)


def calls(actor: Actor) -> QuerySet[Call]:
    rows = in_tenant(Call, actor)
    return rows.filter(run__agent_id=actor.id) if actor.kind == "agent" else rows
