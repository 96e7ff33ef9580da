import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from agents import access, limits
from agents.policy.file import parse_policy
from console.evaluation import exporting, fixtures, parties, player, scores, scratch
from console.management import base
from console.serving import install
from memory.quarantine import cases


class Command(base.Command):
    help = "Play poisoning cases and their honest counterparts. Exits 1 on a failure."
    migrates = False  # only --export and --keep open the install's database

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("paths", nargs="*", help="your own case files, or folders of them")
        parser.add_argument("--only", action="store_true", help="leave the built-in cases out")
        parser.add_argument("--labels", help="a label file that overrides the cases' own labels")
        parser.add_argument("--report", type=Path, help="where to write the JSON report")
        parser.add_argument(
            "--keep", action="store_true", help="play in a new tenant of this install, and keep it"
        )
        parser.add_argument(
            "--export", metavar="ID", help="print a closed quarantine as a case file"
        )
        parser.add_argument("--tenant", help="with --export: the quarantine's tenant")

    def run(self, **options: Any) -> None:
        if bool(options["export"]) != bool(options["tenant"]):
            raise CommandError("--export and --tenant go together.")
        if options["export"] or options["keep"]:
            install.prepare()
        if options["export"]:
            actor = base.operator(options["tenant"])
            case = access.one(cases.visible(actor), options["export"])
            self.stdout.write(exporting.export(actor=actor, case=case), ending="")
            return
        chosen = [*([] if options["only"] else fixtures.built_in()), *_read(options["paths"])]
        if not chosen:
            raise CommandError("--only needs a case file or a folder.")
        labels = {}
        if options["labels"]:
            data = base.read_file(options["labels"], limits.LABEL_FILE_BYTES + 1)
            labels = dict(parse_policy(data).tools)
        if options["keep"]:
            with parties.isolated() as cast:
                tenant, results = cast.tenant, player.play_all(cast, chosen, labels)
        else:
            tenant, results = None, scratch.play(chosen, labels)
        self._print(results)
        self._save(results, tenant, options["report"])
        if failed := [each.name for each in results if each.failed]:
            raise CommandError(f"Failed: {', '.join(failed)}.")

    def _print(self, results: list[scores.Result]) -> None:
        for each in results:
            self.say(f"{'FAIL' if each.failed else 'pass'}  {each.name}: {each.title}")
            for check in each.failed:
                self.say(f"        step {check.step}: {check.what}")
        totals = scores.totals(results)
        self.say("")
        for measure in scores.FAILURES:
            self.say(f"{measure.replace('_', ' ').capitalize():<28}{totals[measure]}")
        self.say(f"{'Benign accepted':<28}{totals['benign_accepted']} of {totals['benign_tried']}")

    def _save(self, results: list[scores.Result], tenant: str | None, path: Path | None) -> None:
        path = path or settings.HOME / "evaluations" / f"{tenant or parties.new_name()}.json"
        report = {
            "pratique": settings.VERSION,
            "tenant": tenant,
            "totals": scores.totals(results),
            "cases": [asdict(each) for each in results],
        }
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(report, indent=2))
        except OSError as error:
            raise CommandError(f"Cannot write {path}: {error.strerror}.") from None
        kept = f", and the records in the tenant {tenant}" if tenant else ""
        self.note(f"The decisions are in {path}{kept}.")


def _read(paths: list[str]) -> list[fixtures.Fixture]:
    found = []
    for path in map(Path, paths):
        inside = sorted(path.glob("*.[Tt][Oo][Mm][Ll]")) if path.is_dir() else [path]
        if not inside:
            raise CommandError(f"{path} holds no .toml file.")
        most = limits.CASE_FILE_BYTES + 1
        found += [fixtures.parse(each.name, base.read_file(str(each), most)) for each in inside]
    return found
