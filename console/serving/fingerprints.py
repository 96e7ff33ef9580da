"""Keeps a process that has the wrong secret or digest key away from the database.

Such a process would seem to work. But its digests would match none of the stored ones, so it would
let quarantined pages through, and it could not decrypt the connectors' secrets.
"""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connection, transaction
from django.db.models import Model, Q

from agents import audit, encryption
from agents.actors import Actor
from agents.audit import chain
from agents.dispatch import connectors
from agents.models import AuditEvent, AuditHead, Call, Connector, Fingerprint, Tenant
from console.environment import fingerprint
from memory.models import Case

_SAMPLE = 20  # of the oldest rows of each kind that can show which digest key made them
_IF_LOST = "If it is lost for good, read: pratique secret reset --help"


def verify() -> None:
    """Raise unless this process has the database's keys. The database may not be migrated yet."""
    stored = dict(_rows(Fingerprint, "name", "value"))
    secrets = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    if stored and stored["secret"] not in map(fingerprint, secrets):
        raise ImproperlyConfigured(
            "This database was set up with another secret key. Give every process the same one: "
            f"set PRATIQUE_SECRET_KEY, or copy the install's `secret` file to {settings.HOME}. To "
            "change the secret, put the old one in PRATIQUE_SECRET_KEY_FALLBACKS and the first "
            f"one in PRATIQUE_DIGEST_KEY. {_IF_LOST}"
        )
    if not (stored["digest"] == _ours()["digest"] if stored else _digests_agree()):
        raise ImproperlyConfigured(
            "This database was set up with another digest key, which is the install's first "
            "secret. Set PRATIQUE_DIGEST_KEY to that. If the secret was never meant to change, "
            f"set PRATIQUE_SECRET_KEY to it instead, or copy its file to {settings.HOME}. "
            f"{_IF_LOST}"
        )
    for _, name, tenant in _unreadable_connectors():
        raise ImproperlyConfigured(
            f"The connector {name} is encrypted under an earlier secret key. Put that key in "
            "PRATIQUE_SECRET_KEY_FALLBACKS, and keep it there until you have run: "
            f"pratique connector reseal --tenant {tenant}. {_IF_LOST}"
        )


def record() -> None:
    """Make this process's keys the database's. After a change of secret, the old one is refused."""
    if dict(Fingerprint.objects.values_list("name", "value")) != _ours():
        with transaction.atomic():
            for name, value in _ours().items():
                Fingerprint.objects.update_or_create(name=name, defaults={"value": value})


@transaction.atomic
def reset() -> list[str]:
    """Replace lost keys with this process's. Return the connectors that had to be deleted."""
    unreadable = list(_unreadable_connectors())
    for connector in Connector.objects.filter(id__in=[id for id, _, _ in unreadable]):
        connectors.delete_connector(actor=Actor.operator(connector.tenant_id), connector=connector)
    for tenant_id in Tenant.objects.values_list("id", flat=True):
        actor, signed = Actor.operator(tenant_id), chain.sign_again(tenant_id)
        audit.record(actor, "tenant.secret_reset", tenant_id, chain_signed_again=signed)
    record()
    return [f"{name} of the tenant {tenant}" for _, name, tenant in unreadable]


def _ours() -> dict[str, str]:
    return {"secret": fingerprint(settings.SECRET_KEY), "digest": fingerprint(settings.DIGEST_KEY)}


def _digests_agree() -> bool:
    """Whether our digest key made what a database with no fingerprint holds.

    Release 0.1.0 kept none, and let its processes run with different keys. The key that the
    quarantines need comes first, so the first kind of row that exists decides. One match is
    enough, as no other key could give one. If there is nothing to compare, any key will do.
    """
    cases = _rows(Case, "id", "reason", where=~Q(reason=""), most=_SAMPLE)
    # An edit gives a call another digest than the one that was logged, and an erasure blanks it.
    calls = _rows(Call, "id", "digest", where=Q(version=1) & ~Q(digest=""), most=_SAMPLE)
    heads = _rows(AuditHead, "tenant_id", "sequence", "seal", "signature", most=_SAMPLE)
    matches = (
        _logged_matches(cases, "quarantine.opened", "reason")
        or _logged_matches(calls, "call.decided", "digest")
        or [chain.is_signed(AuditHead(*head)) for head in heads]
    )
    return any(matches) or not matches


def _logged_matches(rows: list[tuple[str, str]], action: str, field: str) -> list[bool]:
    """For each id and value, whether our key gives the digest that the audit log has of it."""
    details = AuditEvent.objects.filter(action=action).values_list("detail", flat=True)
    return [
        detail[field] == audit.keyed(value)
        for id, value in rows
        for detail in details.filter(subject=id)
    ]


def _unreadable_connectors() -> Iterator[tuple[str, str, str]]:
    """Yield the id, name and tenant of each connector that none of our secrets decrypts."""
    for id, name, tenant, sealed in _rows(Connector, "id", "name", "tenant__slug", "sealed_secret"):
        if sealed and encryption.decrypt(sealed, owner=id) is None:
            yield id, name, tenant


def _rows(
    model: type[Model], *columns: str, where: Q | None = None, most: int | None = None
) -> list[Any]:
    """Read only the named columns: an earlier release may lack the others, or the whole table."""
    if model._meta.db_table not in connection.introspection.table_names():
        return []
    rows = model._default_manager.filter(where or Q()).order_by("pk")
    return list(rows.values_list(*columns)[:most])
