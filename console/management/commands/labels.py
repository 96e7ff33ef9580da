from typing import Any

from django.core.management import CommandError, CommandParser

from agents.errors import Problem
from agents.gate.label import Label
from agents.insights.replay.cases import failure, parse_cases
from agents.insights.replay.dry_run import try_labels
from agents.insights.replay.report import Report, counted
from agents.limits import LABEL_FILE_BYTES
from agents.tools.labelfile import dump_labels, parse_labels
from agents.tools.registry import current_labels, import_labels, tools_of
from console.management import base


class Command(base.Command):
    help = "Import, export and test tool labels as TOML."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        load = actions.add_parser("import", help="set the labels in a file: all of them, or none")
        load.add_argument("file", help="a TOML file, or - for standard input")
        load.add_argument(
            "--dry-run", action="store_true", help="save nothing, and replay recent decisions"
        )
        base.add_tenant_option(load, actions.add_parser("export", help="print the labels"))
        test = actions.add_parser("test", help="check a table of expected decisions")
        test.add_argument("file", help="a TOML file of cases, or - for standard input")
        against = test.add_mutually_exclusive_group(required=True)
        against.add_argument("--labels", help="a label file; no server or database is needed")
        against.add_argument("--tenant", help="the tenant whose labels are tested")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["tenant"] is not None:
            super().handle(*args, **options)
            return
        try:
            self.test(options["file"], parse_labels(_read(options["labels"])))
        except Problem as problem:
            raise CommandError(problem.detail) from problem

    def run(self, **options: Any) -> None:
        actor = base.operator(options["tenant"])
        if options["action"] == "export":
            self.stdout.write(dump_labels(current_labels(actor)), ending="")
            return
        if options["action"] == "test":
            tools = tools_of(actor.tenant_id).exclude(label_version=0)
            self.test(options["file"], {tool.name: tool.effective_label for tool in tools})
            return
        labels = parse_labels(_read(options["file"]))
        if options["dry_run"]:
            now = current_labels(actor)
            self.tell("Would change", [n for n in labels if labels[n] != now.get(n)], len(labels))
            self.replay(try_labels(actor=actor, labels=labels))
        else:
            self.tell("Changed", import_labels(actor=actor, labels=labels), len(labels))

    def tell(self, verb: str, changed: list[str], total: int) -> None:
        names = f": {', '.join(changed)}" if changed else ""
        self.say(f"{verb} {len(changed)} of {total} labels{names}.")

    def replay(self, report: Report) -> None:
        self.say("\n".join([f"{report.headline}.", *report.notes()]))
        for group in report.groups:
            self.say(f"\n{group.title}:")
            for each in group.listed:
                self.say(f"  {each.call}  {each.tool}  {each.before.rule} -> {each.after.rule}")
            if group.unlisted:
                self.say(f"  and {group.unlisted:,} more")

    def test(self, path: str, labels: dict[str, Label]) -> None:
        cases = parse_cases(_read(path))
        failed = [(case, why) for case in cases if (why := failure(case, labels))]
        for case, why in failed:
            self.say(f"FAILED {case.title}: {why}")
        if failed:
            raise CommandError(f"{len(failed):,} of {counted(len(cases), 'case')} failed.")
        self.say(f"{counted(len(cases), 'case')} passed.")


def _read(path: str) -> bytes:
    return base.read_file(path, LABEL_FILE_BYTES + 1)
