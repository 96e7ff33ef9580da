import sys
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser
from tqdm import tqdm

from agents.errors import Invalid
from agents.limits import IMPORT_BYTES
from console.management import base
from memory.importing import batches, dates, parse
from memory.models import Import

_OPTIONS = {
    "ambiguous_date": "--date-order",
    "which_user": "--only-user",
    "which_encoding": "--encoding",
}


class Command(base.Command):
    help = "Import existing memories, as untrusted observations of unknown lineage."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        load = actions.add_parser("import", help="store a file's memories, or none if one is wrong")
        load.add_argument("file", help="JSON Lines, CSV or a mem0 export, or - for standard input")
        base.add_tenant_option(load)
        into = load.add_mutually_exclusive_group(required=True)
        into.add_argument("--user", default="", help="into this user's own namespace")
        into.add_argument("--namespace", default="", help="into this shared namespace")
        load.add_argument(
            "--only-user", default="", metavar="ID", help="take only the rows with this user_id"
        )
        load.add_argument("--date-order", choices=dates.ORDERS, help="how to read 03/04/2025")
        load.add_argument("--encoding", default="", help="if it is not Unicode: windows-1252, say")

    def run(self, **options: Any) -> None:
        actor = base.operator(options["tenant"])
        name, user = Path(options["file"]).name, options["user"].strip()
        try:
            contents = parse.read(
                base.read_file(options["file"], IMPORT_BYTES + 1),
                name=name,
                user=user,
                only_user=options["only_user"],
                date_order=options["date_order"] or "",
                encoding=options["encoding"],
            )
        except Invalid as problem:
            hint = f" Use {_OPTIONS[problem.code]}." if problem.code in _OPTIONS else ""
            raise CommandError(f"{problem.detail}{hint} Nothing was imported.") from None
        batch = batches.start(
            actor=actor, contents=contents, file_name=name, user=user, shared=options["namespace"]
        )
        for note in batch.notes:
            self.stderr.write(note)
        batch = self._store(batch)
        counts = ", ".join(f"{count:,} {words}" for count, words in batches.outcome(batch))
        if batch.state != Import.State.FINISHED:
            raise CommandError(f"{batch.id} was stopped in the console: {counts}.")
        self.say(f"{batch.id}: {counts}.")

    def _store(self, batch: Import) -> Import:
        """Store the import's memories, with a progress bar on a terminal."""
        bar = tqdm(
            total=batch.total, unit=" memories", mininterval=1, file=sys.stderr, disable=None
        )
        with bar:
            try:
                for batch in batches.progress(batch):  # noqa: B020 - the same import, as it now stands
                    bar.update(batch.done - bar.n)
            except KeyboardInterrupt:
                raise CommandError(
                    f"Interrupted. A worker will finish {batch.id}, unless it is stopped in the "
                    "console. Running this command again is safe."
                ) from None
        return batch
