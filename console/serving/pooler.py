"""Refusing a pooler that shares PostgreSQL's sessions among its clients.

Session settings, prepared statements and the check for a failover all belong to one session.
"""

import select
from contextlib import closing

from django.core.exceptions import ImproperlyConfigured
from django.db import connection

_ROUNDS = 10  # as other clients of a busy pool may hide the sharing once
_WAIT_SECONDS = 1


def require_session_mode() -> None:
    """Raise if this connection has no server session of its own."""
    if connection.vendor != "postgresql":
        return
    # A pooler makes up the process id that it announces when a client connects.
    if _session() != connection.connection.info.backend_pid and _is_shared():
        raise ImproperlyConfigured(
            "DATABASE_URL leads to a pooler, such as PgBouncer, in transaction or statement mode. "
            "Pratique's locks and settings need a session of their own. Set pool_mode = session "
            "for this database, or connect to PostgreSQL directly."
        )


def _is_shared() -> bool:
    """Return whether our session changes between queries, or also answers a second client."""
    ours, theirs = {_session()}, set()
    with closing(connection.get_new_connection(connection.get_connection_params())) as other:
        for _ in range(_ROUNDS):
            other.pgconn.send_query(b"SELECT pg_backend_pid()")
            select.select([other], [], [], _WAIT_SECONDS)
            ours |= {_session(), _session()}
            if not select.select([other], [], [], _WAIT_SECONDS)[0]:
                break  # the pool is full and we passed its queue, so we are keeping a session
            results = iter(other.pgconn.get_result, None)
            theirs |= {int(each.get_value(0, 0)) for each in results if each.ntuples}
    return len(ours) > 1 or bool(ours & theirs)


def _session() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return int(cursor.fetchone()[0])
