"""The per-tenant lock that orders a quarantine against all that checks eligibility.

Locks are taken in one order: tenant, then a run's circle, then the run. SQLite needs none of
them, as its IMMEDIATE transactions already run one at a time.
"""

from django.db import connection

from agents.db import prepared

_SHARED = "pg_advisory_xact_lock_shared(hashtextextended(%s, 0))"
_ALONE = "pg_advisory_xact_lock(hashtextextended(%s, 0))"


def share_tenant(tenant_id: str, *, then: str = "") -> None:
    """Until this transaction ends, no quarantine of the tenant opens or ends.

    `then` is a name to hold alone as well, which saves a round trip.
    """
    if then:
        _advisory(f"{_SHARED}, {_ALONE}", tenant_id, then)
    else:
        _advisory(_SHARED, tenant_id)


def exclusive(name: str) -> None:
    """Hold `name`, a tenant's id or any other key, alone until this transaction ends."""
    _advisory(_ALONE, name)


def _advisory(functions: str, *names: str) -> None:
    if connection.vendor == "postgresql":
        prepared.execute(f"SELECT {functions}", names)
