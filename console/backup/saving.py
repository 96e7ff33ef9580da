"""Writing a backup while the service runs."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from django.conf import settings
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from agents.errors import Conflict
from agents.models import Tenant
from console.backup import archive
from console.backup.tables import LEFT_OUT, Table, models_in

# Not `atomic`: on SQLite that takes the write lock, and every request would wait for the backup.
_SNAPSHOT = {
    "sqlite": "BEGIN DEFERRED",
    "postgresql": "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
}


def save(file: IO[bytes]) -> int:
    """Write the database as it is at one moment, migrated or not. Returns the number of rows."""
    started, total = timezone.now(), 0
    with _snapshot():
        loader = MigrationLoader(connection)
        applied = sorted(loader.applied_migrations)
        if ("agents", "0001_initial") not in applied or not Tenant.objects.exists():
            raise Conflict("This install is empty. Check PRATIQUE_HOME and DATABASE_URL.")
        if not loader.disk_migrations.keys() >= set(applied):
            raise Conflict("A later release has migrated this database. Back it up with that one.")
        state = loader.project_state([key for key in applied if key in loader.graph.nodes])
        tables = [Table.of(model) for model in models_in(state.apps)]
        header = {"release": settings.VERSION, "database": connection.vendor}
        with archive.writing(file, at=started.isoformat(), **header, migrations=applied) as writer:
            for table in tables:
                if table.name not in LEFT_OUT:
                    writer.write({"table": table.name, "columns": table.columns})
                    for block in table.blocks():
                        writer.write({"rows": block})
                        total += len(block)
    return total


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file of mode 0600 that is renamed to `path` once it is complete and on the disk."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".part")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Put a folder's list of names on the disk."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextmanager
def _snapshot() -> Iterator[None]:
    with connection.cursor() as cursor:
        cursor.execute(_SNAPSHOT[connection.vendor])
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")
