from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from django.core.management import CommandError, CommandParser

from agents import packs
from agents.errors import Problem
from agents.insights import policy_reports
from agents.insights.policy_reports import Answer
from agents.insights.replay.report import counted
from agents.limits import LABEL_FILE_BYTES
from agents.policy.file import read_policy
from agents.tomlfile import text_of
from console.management import base, remote


class Command(base.Command):
    help = "Import, export, test and replay the policy: audiences, labels, plans and agents."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        load = actions.add_parser("import", help="set the policy in a file: all of it, or none")
        load.add_argument(
            "--dry-run", action="store_true", help="save nothing, and replay recent decisions"
        )
        replay = actions.add_parser("replay", help="the same as import --dry-run")
        replay.set_defaults(dry_run=True)
        for each in (load, replay):
            each.set_defaults(action="load")
            each.add_argument("file", help="a TOML file, or - for standard input")
            each.add_argument(
                "--if-version",
                metavar="VERSION",
                type=_not_empty,
                help="refuse if the policy has changed since the export or dry run that gave this",
            )
            _add_target(each)
        _add_target(actions.add_parser("export", help="print the policy"))
        test = actions.add_parser("test", help="check a table of expected decisions")
        test.add_argument("file", help="a TOML file of cases, or - for standard input")
        test.add_argument(
            "--labels", help="a policy file, tested as if imported. Alone, it needs no database"
        )
        _add_target(test, required=False)
        pack = actions.add_parser("pack", help="print the labels for a host's or server's tools")
        pack.add_argument("name", nargs="?", help="the pack. Without it, the packs are listed")
        pack.add_argument("--prefix", help="what the tools' names start with (default: NAME__)")
        pack.set_defaults(tenant=None)

    def handle(self, *args: Any, **options: Any) -> None:
        if options["tenant"] is not None:
            super().handle(*args, **options)
            return
        try:
            self.run(**options)
        except Problem as problem:
            raise CommandError(problem.detail) from problem

    def pack(self, *, name: str | None, prefix: str | None, **_: Any) -> None:
        if name is None:
            rows = ((each.name, len(each.tools), each.title) for each in packs.every())
            self.table(["NAME", "TOOLS", "FOR"], rows)
        else:
            self.stdout.write(packs.named(name).as_toml(prefix), ending="")

    def export(self, *, url: str | None, tenant: str, **_: Any) -> None:
        if url:
            answer = remote.ask(url, "policy", expect="toml")
        else:
            answer = policy_reports.export(actor=base.operator(tenant))
        self.stdout.write(answer["toml"], ending="")
        self.note(f"Version in force: {answer['version']}")

    def load(
        self,
        *,
        url: str | None,
        tenant: str,
        file: str,
        dry_run: bool,
        if_version: str | None,
        **_: Any,
    ) -> None:
        if url:
            body = {"toml": text_of(_read(file), "policy file"), "dry_run": dry_run}
            body |= {"if_version": if_version} if if_version else {}
            answer = remote.ask(url, "policy", body, expect="changes")
        else:
            act = policy_reports.dry_run if dry_run else policy_reports.apply
            actor = base.operator(tenant)
            answer = act(actor=actor, file=read_policy(_read(file)), if_version=if_version or "")
        self.say(answer["summary"])
        if dry_run:
            self.show_replay(answer["replay"])
        # A dry run's report is its result. An import's is for whoever watches.
        tell = self.say if dry_run else self.note
        for change in answer["changes"]:
            tell("\n  ".join([f"\n{change['summary']}", *change["effects"], *change["details"]]))
        for warning in answer["warnings"]:
            self.note(f"Warning: {warning}")
        self.note(f"Version in force: {answer['version']}")

    def show_replay(self, replay: Answer) -> None:
        self.say("\n".join([f"{replay['headline']}.", *replay["notes"]]))
        for group in replay["groups"]:
            self.say(f"\n{group['title']}:")
            for call in group["calls"]:
                self.say("  {id}  {tool}  {before} -> {after}".format(**call))
            if group["unlisted"]:
                self.say(f"  and {group['unlisted']:,} more")

    def test(
        self, *, url: str | None, tenant: str | None, file: str, labels: str | None, **_: Any
    ) -> None:
        if url is tenant is labels is None:
            raise CommandError("Say which policy to test, with --labels, --tenant or --url.")
        policy, cases = None if labels is None else _read(labels), _read(file)
        if url:
            body = {} if policy is None else {"toml": text_of(policy, "policy file")}
            body["cases"] = text_of(cases, "case file")
            answer = remote.ask(url, "policy/test", body, expect="failures")
        else:
            actor = None if tenant is None else base.operator(tenant)
            answer = policy_reports.run_cases(actor=actor, case_file=cases, policy_file=policy)
        for failure in answer["failures"]:
            self.say("FAILED {title}: {reason}".format(**failure))
        total = counted(answer["cases"], "case")
        if answer["failures"]:
            raise CommandError(f"{len(answer['failures']):,} of {total} failed.")
        self.say(f"{total} passed.")


def _add_target(parser: ArgumentParser, *, required: bool = True) -> None:
    target = parser.add_mutually_exclusive_group(required=required)
    target.add_argument("--tenant", help="the tenant's name, in this install's database")
    target.add_argument("--url", type=_not_empty, help="a server, with an admin's PRATIQUE_KEY")


def _not_empty(value: str) -> str:
    """Refuse an empty value, which is what a script gives for a variable that it has not set."""
    if not value.strip():
        raise ArgumentTypeError("must not be empty")
    return value.strip()


def _read(path: str) -> bytes:
    return base.read_file(path, LABEL_FILE_BYTES + 1)
