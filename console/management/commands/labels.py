from typing import Any

from django.core.management import CommandParser

from agents.limits import LABEL_FILE_BYTES
from agents.tools.labelfile import dump_labels, parse_labels
from agents.tools.registry import current_labels, import_labels
from console.management import base


class Command(base.Command):
    help = "Import and export a tenant's tool labels as TOML."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        load = actions.add_parser("import", help="set the labels in a file: all of them, or none")
        load.add_argument("file", help="a TOML file, or - for standard input")
        base.add_tenant_option(load, actions.add_parser("export", help="print the labels"))

    def run(self, **options: Any) -> None:
        actor = base.operator(options["tenant"])
        if options["action"] == "export":
            self.stdout.write(dump_labels(current_labels(actor)), ending="")
            return
        labels = parse_labels(base.read_file(options["file"], LABEL_FILE_BYTES + 1))
        changed = import_labels(actor=actor, labels=labels)
        names = f": {', '.join(changed)}" if changed else ""
        self.say(f"Changed {len(changed)} of {len(labels)} labels{names}.")
