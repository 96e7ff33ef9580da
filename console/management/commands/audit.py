import json
from argparse import ArgumentTypeError
from typing import Any

from django.core.management import CommandError, CommandParser

from agents.audit import chain
from agents.identity.tenants import find_tenant
from agents.models import AuditEvent, Tenant
from console.management import base


def _anchor(text: str) -> tuple[int, str]:
    sequence, _, seal = text.partition(":")
    if not (sequence.isdecimal() and len(seal) == 64):
        raise ArgumentTypeError("must be NUMBER:SEAL, as an earlier `audit verify` printed it")
    return int(sequence), seal.lower()


class Command(base.Command):
    help = "Verify the audit log's hash chain, and export the log."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        verify = actions.add_parser("verify", help="find altered or removed rows; exit 1 if any")
        verify.add_argument("--tenant", help="one tenant (default: all)")
        verify.add_argument(
            "--expect", type=_anchor, help="NUMBER:SEAL from an earlier run; needs --tenant"
        )
        export = actions.add_parser("export", help="print the sealed log as JSON Lines")
        base.add_tenant_option(export)
        export.add_argument(
            "--after", type=int, default=0, help="the last sequence number you have"
        )

    def verify(self, *, tenant: str | None, expect: tuple[int, str] | None, **_: Any) -> None:
        if expect and not tenant:
            raise CommandError("--expect needs --tenant: each tenant has its own chain.")
        broken = []
        for each in [find_tenant(tenant)] if tenant else Tenant.objects.order_by("slug"):
            found = chain.verify(each.id, expect)
            waiting = f", {found.unsealed} not yet sealed" if found.unsealed else ""
            for line in found.faults or [f"intact to {found.sequence}:{found.seal}{waiting}"]:
                self.say(f"{each.slug}: {line}")
            broken += [each.slug] if found.faults else []
        if broken:
            raise CommandError(f"The audit log has been tampered with: {', '.join(broken)}.")

    def export(self, *, tenant: str, after: int, **_: Any) -> None:
        rows = AuditEvent.objects.filter(tenant=find_tenant(tenant), sequence__gt=after)
        chain.seal_new(seconds=float("inf"))
        for event in rows.order_by("sequence").iterator(chain.BATCH):
            line = {"sequence": event.sequence, "seal": event.seal, **chain.content(event)}
            self.stdout.write(json.dumps(line))
