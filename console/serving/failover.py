"""Starting the hold of a restore when PostgreSQL's data has moved, and so may have gone back.

The data names the place where it was last used. Each new connection compares that with where it
really is. No connection outlives a move, so nothing is leased or sent before one has noticed.
"""

import logging
import time

from django.contrib.sessions.models import Session
from django.db import DEFAULT_DB_ALIAS, connection, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.executor import MigrationExecutor

from agents.actors import Actor
from agents.calls import restore_hold
from agents.models import AuditEvent, Tenant, Timeline
from console.serving import pooler

logger = logging.getLogger(__name__)

# A promotion or a point-in-time recovery changes the timeline, which begins the name of the WAL
# file; the control file's timeline lags until a checkpoint. pg_upgrade changes the cluster, and
# loading a dump changes the table. A restart or a crash changes nothing.
_IDENTITY = """
    SELECT CASE WHEN current_setting('transaction_read_only') = 'off' THEN concat_ws(
        '/', system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8),
        (SELECT oid FROM pg_database WHERE datname = current_database()), timelines::oid
    ) END, timelines IS NOT NULL
    FROM pg_control_system(), to_regclass('agents_timeline') AS timelines
"""


def check_connection(connection: BaseDatabaseWrapper, **_: object) -> None:
    """Check a new connection, and close it if that fails: it must not be used unchecked."""
    if connection is connections[DEFAULT_DB_ALIAS]:
        try:
            notice()
        except BaseException:
            connection.close()
            raise


def notice(*, migrated: bool = False) -> None:
    """Hold every tenant if the data has moved.

    Call this again once `migrated`: only then is a first place recorded, or a hold possible.
    """
    if connection.vendor != "postgresql":
        return
    with connection.cursor() as cursor:
        cursor.execute(_IDENTITY)
        identity, has_table = cursor.fetchone()
        if identity is None:
            # A standby's connections do outlive its promotion. Keep this one from writing, and
            # have it replaced after this request or task.
            cursor.execute("SET default_transaction_read_only = on")
            connection.close_at = time.monotonic()
            return
    known = Timeline.objects.values_list("identity", flat=True).first() if has_table else None
    if known != identity and (known or migrated):
        executor = MigrationExecutor(connection)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            pooler.require_session_mode()  # in statement mode, `atomic` would reconnect for ever
            _move_to(identity)


@transaction.atomic
def _move_to(identity: str) -> None:
    """Record the place and start the hold. Other connections wait for this, and find it done."""
    rows = Timeline.objects.select_for_update()
    known, _ = rows.get_or_create(id=1, defaults={"identity": identity})
    if known.identity == identity:
        return
    rows.update(identity=identity)
    Session.objects.all().delete()
    for tenant in Tenant.objects.order_by("id"):
        last = AuditEvent.objects.filter(tenant=tenant).order_by("id").last() or tenant
        restore_hold.begin(actor=Actor.operator(tenant.id), backup_at=last.created_at)
    logger.error(
        "The database was failed over, recovered or moved (cluster/timeline/database/table was %s, "
        "is %s). Dispatch is held, and keys and logins are suspended. See: pratique reconcile -h",
        known.identity,
        identity,
    )
