import sys
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db.backends.signals import connection_created

from console.backup import saving
from console.management import base
from console.serving import failover, fingerprints


class Command(base.Command):
    help = "Write the whole database to one file. The service can keep running."
    migrates = False  # a backup before an upgrade must leave the database as it found it

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="where to write it; - for standard output")

    def run(self, **options: Any) -> None:
        connection_created.disconnect(failover.check_connection)  # a backup starts no hold
        fingerprints.verify()  # the file is bound to these keys
        name = options["file"]
        try:
            rows = self.to_output() if name == "-" else self.to_file(Path(name).resolve())
        except OSError as error:
            raise CommandError(f"Cannot write {name}: {error.strerror}.") from None
        self.note(f"Backed up {rows:,} rows. A restore also needs the secret, which is not in it.")

    def to_output(self) -> int:
        if sys.stdout.isatty():
            raise CommandError("A backup is not text. Name a file, or redirect the output.")
        rows = saving.save(sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return rows

    def to_file(self, path: Path) -> int:
        database = Path(str(settings.DATABASES["default"]["NAME"])).resolve()
        if path.exists() and (not path.is_file() or path in (database, settings.HOME / "secret")):
            raise CommandError(f"A backup cannot take the place of {path}. Name a new file.")
        with saving.replacing(path) as file:
            return saving.save(file)
