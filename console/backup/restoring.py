"""Loading a backup into an empty install, in one transaction."""

from collections.abc import Sequence
from datetime import datetime

from django.apps import apps
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

from agents.actors import Actor
from agents.calls import restore_hold
from agents.errors import Conflict, Invalid
from agents.models import Person, Restore, Tenant
from console.backup.archive import Reader
from console.backup.tables import Table, models_in
from console.serving import failover, install


def restore(backup: Reader) -> list[Restore]:
    """Create the backup's schema, load its rows, migrate, and hold every tenant's dispatch."""
    backup_at = datetime.fromisoformat(backup.header["at"])
    migrations = _migrations(backup)
    # SQLite changes a schema inside a transaction only if foreign keys were turned off before it.
    with install.alone(), connection.constraint_checks_disabled(), transaction.atomic():
        _require_empty()
        _load(backup, _create_tables(migrations))
        _migrate_to_latest()
        if connection.vendor == "postgresql":
            _execute("ANALYZE")  # or the first queries would be planned for empty tables
        failover.notice(migrated=True)
        tenants = Tenant.objects.order_by("slug")
        return [
            restore_hold.begin(actor=Actor.operator(each.id), backup_at=backup_at)
            for each in tenants
        ]


def check(backup: Reader) -> int:
    """Verify the whole backup without a database, and return its number of rows."""
    _migrations(backup)
    return sum(len(line.get("rows", ())) for line in backup)


def _migrations(backup: Reader) -> set[tuple[str, str]]:
    wanted = {(app, name) for app, name in backup.header["migrations"]}
    if unknown := wanted - MigrationLoader(None).disk_migrations.keys():
        raise Invalid(
            f"The backup is from a later release, {backup.header['release']}: this one lacks the "
            f"migration {'.'.join(min(unknown))}. Upgrade, then restore."
        )
    return wanted


def _require_empty() -> None:
    """Raise if there is a tenant or a login. Every other row belongs to one of those."""
    tables = connection.introspection.table_names()
    for model in (Tenant, Person):
        if model._meta.db_table in tables and model._default_manager.exists():
            raise Conflict(
                "This install has data, and a restore never overwrites any. Use a new "
                "PRATIQUE_HOME or database, and restore before `pratique serve` first runs there."
            )


def _create_tables(migrations: set[tuple[str, str]]) -> list[type[Model]]:
    """Create the backup's schema. Any command may have made a newer one, which is dropped."""
    loader = MigrationLoader(connection)
    if loader.applied_migrations.keys() == loader.disk_migrations.keys() == migrations:
        return models_in(apps)
    ours = {"django_migrations", *(model._meta.db_table for model in models_in(apps))}
    cascade = " CASCADE" if connection.vendor == "postgresql" else ""
    for table in ours.intersection(connection.introspection.table_names()):
        _execute(f"DROP TABLE {connection.ops.quote_name(table)}{cascade}")
    executor = MigrationExecutor(connection)
    whole = executor.migration_plan(executor.loader.graph.leaf_nodes())
    plan = [step for step in whole if (step[0].app_label, step[0].name) in migrations]
    return models_in(executor.migrate([], plan=plan).apps)


def _load(backup: Reader, models: Sequence[type[Model]]) -> None:
    _check_foreign_keys("DEFERRED")  # a migration that adds a foreign key makes it immediate
    table = Table("", {})
    for line in backup:
        if "table" in line:
            table = Table(line["table"], line["columns"])
            _execute(f"DELETE FROM {connection.ops.quote_name(table.name)}")  # noqa: S608 - quoted
            continue
        try:
            table.insert(line["rows"])
        except (DataError, IntegrityError) as error:
            cause = str(error).partition("\n")[0]  # the next lines quote the row
            raise Invalid(f"This database refuses a row of {table.name}: {cause}") from error
    try:
        connection.check_constraints()
    except IntegrityError as error:
        raise Invalid(f"A row in the backup refers to one that is missing: {error}") from error
    for statement in connection.ops.sequence_reset_sql(no_style(), models):
        _execute(statement)


def _migrate_to_latest() -> None:
    """Migrate with immediate foreign keys, as PostgreSQL alters no table with checks pending."""
    _check_foreign_keys("IMMEDIATE")
    call_command("migrate", verbosity=0, interactive=False)
    _check_foreign_keys("DEFERRED")


def _check_foreign_keys(when: str) -> None:
    if connection.vendor == "postgresql":
        _execute(f"SET CONSTRAINTS ALL {when}")


def _execute(statement: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement)
