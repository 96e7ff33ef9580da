"""The per-tenant lock that orders a quarantine against all that checks eligibility.

Locks are taken in one order: tenant, then a run's circle, then the run. SQLite needs none of
them, as its IMMEDIATE transactions already run one at a time.
"""

from django.db import connection


def share_tenant(tenant_id: str) -> None:
    """Until this transaction ends, no quarantine of the tenant opens or ends."""
    _advisory("pg_advisory_xact_lock_shared", tenant_id)


def exclusive(name: str) -> None:
    """Hold `name`, a tenant's id or any other key, alone until this transaction ends."""
    _advisory("pg_advisory_xact_lock", name)


def _advisory(function: str, name: str) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {function}(hashtextextended(%s, 0))", [name])
