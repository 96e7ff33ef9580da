"""Suspending keys and logins after a restore, as any of them may have been given up since.

Only someone with a shell ends a suspension: whoever signs in may hold a stolen password.
"""

from django.db import transaction
from django.db.models import Q

from agents import access, audit
from agents.actors import Actor
from agents.identity.directory import MANAGED_PREFIX
from agents.models import Key, Member, Restore


def explain(what: str, tenant: str) -> str:
    return (
        f"This {what} is suspended: the database was restored or failed over, and may have "
        "forgotten that it was revoked or changed. Whoever runs the server can bring it back. "
        f"See: pratique reconcile status --tenant {tenant}"
    )


def begin(actor: Actor, restore: Restore) -> None:
    """Suspend every key and local login. An identity provider has forgotten nothing."""
    keys = access.in_tenant(Key, actor).filter(revoked_at=None)
    members = access.in_tenant(Member, actor).exclude(person=None)
    for rows in (keys, members.exclude(person__username__startswith=MANAGED_PREFIX)):
        rows.filter(suspended_by="").update(suspended_by=restore.id)


@transaction.atomic
def end(actor: Actor, *, only: Restore | None = None, reason: str = "") -> None:
    """Bring back the suspended keys and logins, or `only` those that one restore suspended."""
    which = Q(suspended_by=only.id) if only else ~Q(suspended_by="")
    keys = access.in_tenant(Key, actor).filter(which).update(suspended_by="")
    logins = access.in_tenant(Member, actor).filter(which).update(suspended_by="")
    if keys or logins:
        counts = {"keys": keys, "logins": logins}
        why = {"reason": audit.keyed(reason)} if reason else {}
        audit.record(actor, "restore.vouched", actor.tenant_id, **counts, **why)


def count(actor: Actor) -> tuple[int, int]:
    """Return how many keys and how many logins would work but for a suspension."""
    keys = access.in_tenant(Key, actor).exclude(suspended_by="")
    members = access.in_tenant(Member, actor).exclude(suspended_by="")
    return sum(key.live for key in keys), sum(bool(member.roles) for member in members)
