import json
from argparse import ArgumentTypeError
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from agents.actors import Actor
from agents.audit import chain, export
from agents.errors import Invalid
from agents.identity.tenants import find_tenant
from agents.models import Horizon, Tenant
from console.backup import audit_archive
from console.backup.audit_archive import Anchor
from console.management import base


def _anchor(text: str) -> Anchor:
    sequence, _, seal = text.partition(":")
    if not (sequence.isdecimal() and len(seal) == 64):
        raise ArgumentTypeError("must be NUMBER:SEAL, as an earlier `audit verify` printed it")
    return int(sequence), seal.lower()


def _verified(tenant: Tenant, expect: Anchor | None, archive: Path | None) -> chain.Finding:
    in_archive = expect is not None and expect[0] < Horizon.of(tenant.id).sequence
    if in_archive and not archive:
        raise CommandError("The expected entry has been archived. Add --archive FOLDER.")
    found = chain.verify(tenant.id, None if in_archive else expect)
    try:
        entries = audit_archive.archived(tenant.id, archive / tenant.slug) if archive else ()
        if not sum(each == expect for each in entries) and in_archive:
            found.faults.append("The archive does not hold the expected entry.")
    except Invalid as problem:
        found.faults.append(problem.detail)
    return found


class Command(base.Command):
    help = "Verify the audit log's hash chain, and export the log."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        verify = actions.add_parser("verify", help="find altered or removed rows; exit 1 if any")
        verify.add_argument("--tenant", help="one tenant (default: all)")
        verify.add_argument(
            "--expect", type=_anchor, help="NUMBER:SEAL from an earlier run; needs --tenant"
        )
        verify.add_argument("--archive", type=Path, help="also verify the archive in this folder")
        check = actions.add_parser("check-files", help="verify archived files, each alone")
        check.add_argument("files", nargs="+", type=Path, metavar="FILE")
        export = actions.add_parser("export", help="print the sealed log as JSON Lines")
        base.add_tenant_option(export)
        export.add_argument("--after", type=int, help="the last sequence number you have")

    def handle(self, *args: Any, **options: Any) -> None:
        self.migrates = options["action"] != "check-files"
        super().handle(*args, **options)

    def check_files(self, *, files: list[Path], **_: Any) -> None:
        for path in files:
            entries = [f"{number}:{seal}" for number, seal in audit_archive.check(path)]
            self.say(f"intact from {entries[0]} to {entries[-1]}")

    def verify(
        self, *, tenant: str | None, expect: Anchor | None, archive: Path | None, **_: Any
    ) -> None:
        if expect and not tenant:
            raise CommandError("--expect needs --tenant: each tenant has its own chain.")
        broken = []
        for each in [find_tenant(tenant)] if tenant else Tenant.objects.order_by("slug"):
            found = _verified(each, expect, archive)
            waiting = f", {found.unsealed} not yet sealed" if found.unsealed else ""
            cut = Horizon.of(each.id).sequence
            start = f" from {cut}" if cut and not archive else ""
            for line in found.faults or [
                f"intact{start} to {found.sequence}:{found.seal}{waiting}"
            ]:
                self.say(f"{each.slug}: {line}")
            broken += [each.slug] if found.faults else []
        if broken:
            raise CommandError(f"The audit log has been tampered with: {', '.join(broken)}.")

    def export(self, *, actor: Actor, after: int | None, **_: Any) -> None:
        chain.seal_new(seconds=float("inf"))
        if after is None and (first := Horizon.of(actor.tenant_id).sequence):
            self.note(f"The entries before {first} are in the archive.")
        for entry in export.entries(actor=actor, after=after):
            self.stdout.write(json.dumps(entry))
