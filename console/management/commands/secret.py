from argparse import RawDescriptionHelpFormatter
from typing import Any

from django.core.management import CommandParser

from console.management import base
from console.serving import fingerprints, install

RESET = """\
Make this process's secret and digest key the database's, when the old ones are lost for good.
To change a secret that you still have, use PRATIQUE_SECRET_KEY_FALLBACKS instead.

Stop all processes first. Connectors that cannot be decrypted are deleted, and must be made again.
If the digest key changes too, as it does unless PRATIQUE_DIGEST_KEY is set:
  - Quarantines no longer catch new fetches. Open them again before agents run.
  - Budgets with `by` start from nothing, and prerequisites must be met again.
  - Second factors stop working. Clear them with `pratique person reset-second-factor`.
  - The audit log is signed again as it stands. Only an earlier export can show a change to it.
  - Earlier backups cannot be restored."""


class Command(base.Command):
    help = "Go on with a new secret key after the old one was lost."
    migrates = False  # the usual start would refuse these keys

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        reset = actions.add_parser(
            "reset",
            help="replace a lost secret",
            description=RESET,
            formatter_class=RawDescriptionHelpFormatter,
        )
        reset.add_argument(
            "--old-key-is-lost", action="store_true", required=True, help="accept all of the above"
        )

    def reset(self, **_: Any) -> None:
        with install.alone():
            install.migrate()
            deleted = fingerprints.reset()
        for connector in deleted:
            self.say(f"Deleted the connector {connector}.")
        self.say("The database now accepts only this secret and digest key.")
