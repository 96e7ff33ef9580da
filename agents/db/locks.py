"""Advisory locks. The tenant's lock orders a quarantine against every check of eligibility.

Locks are taken in one order: tenant, `Run.lock`, the run's row, the rows of budgets' totals by
id, the tenant's stores. SQLite needs none of them, as its IMMEDIATE transactions already run one
at a time.
"""

from django.db import connection

from agents.db import prepared

_SHARED = "pg_advisory_xact_lock_shared(hashtextextended(%s, 0))"
_EXCLUSIVE = "pg_advisory_xact_lock(hashtextextended(%s, 0))"


def share_tenant(tenant_id: str, *, then: str = "") -> None:
    """Share the tenant's lock: until this transaction ends, no quarantine opens or ends.

    `then` names a second lock to take exclusively, in the same round trip.
    """
    if then:
        _advisory(f"{_SHARED}, {_EXCLUSIVE}", tenant_id, then)
    else:
        _advisory(_SHARED, tenant_id)


def exclusive(name: str) -> None:
    """Lock `name`, a tenant's id or any other key, exclusively until this transaction ends."""
    _advisory(_EXCLUSIVE, name)


def _advisory(functions: str, *names: str) -> None:
    if connection.vendor == "postgresql":
        prepared.execute(f"SELECT {functions}", names)
