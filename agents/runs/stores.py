"""Named stores, such as a scratch folder or drafts, through which a context reaches other runs."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import F

from agents import audit
from agents.identity.actors import Actor
from agents.models import Exposure, Role, Run, StoreWrite
from agents.runs import context
from agents.runs.context import Cause, Growth


def read(actor: Actor, run: Run, stores: Sequence[str]) -> bool:
    """Give a locked run the context of the stores' writers. Say whether any was tainted."""
    writes = StoreWrite.objects.filter(tenant_id=run.tenant_id, store__in=stores)
    tainter = writes.filter(tainted=True).values_list("run_id", flat=True).first()
    growth = Growth(
        exposures=_inherited(run, stores),
        taint=(Cause.STORE, tainter) if tainter and not run.tainted else None,
        private=writes.filter(private=True).exists(),
    )
    context.grow(actor, run, growth)
    return tainter is not None


def tie(run: Run, stores: Sequence[str]) -> None:
    """Give a locked run the stores' lineage alone: one of its calls has their text, not it."""
    if stores:
        context.grow(Actor.system(run.tenant_id), run, Growth(_inherited(run, stores)))


def _inherited(run: Run, stores: Sequence[str]) -> dict[str, bool]:
    return {ref: True for ref in lineage(run.tenant_id, stores) if ref != run.id}


def lineage(tenant_id: str, stores: Sequence[str]) -> list[str]:
    """What the stores' writers had seen, and the writers themselves: a case may name a run."""
    writes = StoreWrite.objects.filter(tenant_id=tenant_id, store__in=stores)
    seen = Exposure.objects.filter(
        run__store_writes__in=writes, position__lte=F("run__store_writes__position")
    )
    return [
        *seen.order_by("id").values_list("ref", flat=True),
        *writes.order_by("id").values_list("run_id", flat=True),
    ]


def any_tainted(tenant_id: str, stores: Sequence[str]) -> bool:
    tainted = {"tenant_id": tenant_id, "store__in": stores, "tainted": True}
    return bool(stores) and StoreWrite.objects.filter(**tainted).exists()


def write(run: Run, stores: Sequence[str], *, tainted: bool) -> None:
    now = {"position": run.position, "private": run.private}
    for store in stores:
        StoreWrite.objects.update_or_create(
            tenant_id=run.tenant_id,
            store=store,
            run=run,
            create_defaults={**now, "tainted": tainted},
            defaults={**now, "tainted": True} if tainted else now,
        )


@transaction.atomic
def mark_emptied(*, actor: Actor, store: str) -> None:
    """An admin's word that the real store holds nothing from earlier runs any more."""
    actor.require(Role.ADMIN)
    writers, _ = StoreWrite.objects.filter(tenant_id=actor.tenant_id, store=store).delete()
    audit.record(actor, "store.emptied", actor.tenant_id, store=store, writers=writers)
