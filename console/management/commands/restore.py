from typing import Any

from django.core.management import CommandError, CommandParser

from agents.errors import Problem
from console.backup import restoring
from console.backup.archive import Reader
from console.management import base
from console.serving import database, pooler


class Command(base.Command):
    help = "Load a backup into an empty install, on either database, and hold its dispatch."
    migrates = False  # `restore` migrates, in the transaction that loads the rows

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="from `pratique backup`; - for standard input")
        parser.add_argument(
            "--check", action="store_true", help="only verify the file and the secret"
        )

    def run(self, **options: Any) -> None:
        try:
            (self.verify if options["check"] else self.load)(options["file"])
        except Problem as problem:
            raise CommandError(f"{problem.detail} Nothing was changed.") from problem

    def verify(self, path: str) -> None:
        with base.reading(path) as file:
            rows = restoring.check(backup := Reader(file))
        self.say(f"The backup is sound: {rows:,} rows, {_made(backup)}.")

    def load(self, path: str) -> None:
        pooler.require_session_mode()
        database.require_utf8()
        with base.reading(path) as file:
            restores = restoring.restore(backup := Reader(file))
        self.say(f"Restored the backup {_made(backup)}. Dispatch is held in every tenant.")
        self.say("Keys and logins are suspended, and every store counts as tainted.\n\n")
        self.table(
            ["TENANT", "LOG ENDS AT ENTRY", "CALLS THAT MAY HAVE BEEN SENT"],
            ([r.tenant.slug, str(r.sequence), str(r.doubts.count())] for r in restores),
        )
        self.say(
            "\nNext, for each tenant:\n"
            "  pratique reconcile replay OLD-AUDIT-LOG --tenant T\n"
            "  pratique reconcile status --tenant T    (or the console's banner, as an admin)\n"
            "Or, if the old install was stopped before the backup and has not run since:\n"
            "  pratique reconcile nothing-lost --reason TEXT"
        )


def _made(backup: Reader) -> str:
    at, release, database = (backup.header[name] for name in ("at", "release", "database"))
    return f"made at {at[:19]}Z by release {release} on {database}"
