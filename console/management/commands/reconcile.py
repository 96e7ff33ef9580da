from typing import Any

from django.core.management import CommandError, CommandParser

from agents.actors import Actor
from agents.audit import naming
from agents.calls import restore_hold
from agents.errors import Conflict
from agents.identity import suspension
from agents.models import Tenant
from agents.rendering.visible import text_plain
from console.backup import logins, replaying
from console.management import base

_SENT = {True: "yes", False: "no", None: "undecided"}


class Command(base.Command):
    help = "After a restore or a failover: catch up with what was lost, and lift the hold."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        status = actions.add_parser("status", help="list what still needs a person's decision")
        replay = actions.add_parser(
            "replay", help="apply quarantines, erasures and revocations from the old audit log"
        )
        replay.add_argument("file", help="from `pratique audit export`; - for standard input")
        sent = actions.add_parser("sent", help="these calls were or may have been sent")
        unsent = actions.add_parser("unsent", help="these calls were not sent")
        for each in (sent, unsent):
            each.add_argument("calls", nargs="*", metavar="CALL")
            each.add_argument("--rest", action="store_true", help="every undecided call")
        finish = actions.add_parser("finish", help="lift the hold")
        vouch = actions.add_parser(
            "vouch", help="without a log: no suspended key or login was revoked or changed"
        )
        whole = actions.add_parser(
            "nothing-lost", help="the data is whole, as after a planned move: lift every hold"
        )
        for each in (finish, vouch, whole):
            each.add_argument("--reason", required=True, help="what you checked")
        base.add_tenant_option(status, replay, sent, unsent, finish, vouch)

    def status(self, *, actor: Actor, **_: Any) -> None:
        self._list_suspended(actor)
        restore = restore_hold.latest(actor)
        if restore is None or restore.finished_at:
            self.say("Dispatch is not held.")
            return
        self.say(f"Dispatch is held. The backup was made at {restore.backup_at:%FT%TZ}.")
        if restore.replayed_to:
            applied = restore.changes.filter(applied=True).count()
            self.say(f"The log is replayed up to {restore.replayed_to:%FT%TZ}: {applied} applied.")
        else:
            self.say(f"No log is replayed. It must go on from entry {restore.sequence}.")
        if people := logins.without_password(actor):
            self.say("\nThese logins changed after the backup, so each needs a new password:")
            for person in people:
                self.say(f"  pratique person reset-password -- {person.username}")
        if left := restore.changes.filter(applied=False).order_by("sequence"):
            names = naming.to_show(actor, [(change.subject, {}) for change in left])
            texts = [(c.action, c.subject, names.get(c.subject, ""), c.note) for c in left]
            self.say("\nNot applied:")
            self.table(
                ["ENTRY", "TIME", "ACTION", "SUBJECT", "NAME", "WHY"],
                ([c.sequence, c.at, *map(text_plain, t)] for c, t in zip(left, texts, strict=True)),
            )
        doubts = restore.doubts.order_by("call_id")
        if rows := doubts.values_list("call_id", "call__tool", "call__executor", "was", "sent"):
            self.say("\nWaiting in the backup. Each may have been approved and sent since:")
            self.table(
                ["CALL", "TOOL", "EXECUTOR", "WAS", "SENT"],
                ([*row[:-1], _SENT[row[-1]]] for row in rows),
            )

    def replay(self, *, actor: Actor, file: str, **_: Any) -> None:
        with base.reading(file) as lines:
            replaying.replay(actor=actor, lines=lines)
        self.status(actor=actor)

    def sent(self, *, action: str, actor: Actor, calls: list[str], rest: bool, **_: Any) -> None:
        if rest == bool(calls):
            raise CommandError("Name some calls, or give --rest.")
        sent = action == "sent"
        for id in calls:
            restore_hold.decide(actor=actor, call_id=id, sent=sent)
        self.note(
            f"Marked as {action}: {len(calls) or restore_hold.decide_rest(actor=actor, sent=sent)}."
        )

    unsent = sent

    def finish(self, *, actor: Actor, reason: str, **_: Any) -> None:
        requeued = restore_hold.finish(actor=actor, reason=reason)
        self.note(f"The hold is lifted. Calls back in the review queue: {requeued}.")
        self._list_suspended(actor)

    def vouch(self, *, actor: Actor, reason: str, **_: Any) -> None:
        keys, people = suspension.count(actor)
        restore_hold.vouch(actor=actor, reason=reason)
        self.note(f"Keys that work again: {keys}. Logins: {people}.")

    def nothing_lost(self, *, reason: str, **_: Any) -> None:
        held, refused = Tenant.objects.filter(dispatch_held=True).order_by("slug"), []
        for tenant in held:
            try:
                actor = Actor.operator(tenant.id)
                requeued = restore_hold.finish_without_loss(actor=actor, reason=reason)
                self.note(f"{tenant.slug}: the hold is lifted. Calls to review again: {requeued}.")
            except Conflict as conflict:
                refused.append(f"{tenant.slug} stays held. {conflict.detail}")
        if refused:
            raise CommandError("\n".join(refused))
        if not held:
            self.note("No tenant is held.")

    def _list_suspended(self, actor: Actor) -> None:
        keys, people = suspension.count(actor)
        if keys or people:
            slug = Tenant.objects.get(id=actor.tenant_id).slug
            self.say(
                f"Suspended keys: {keys}. Suspended logins: {people}. Each may have been revoked "
                "or changed since. Do one of these:\n"
                f"  pratique reconcile replay OLD-AUDIT-LOG --tenant {slug}    (during the hold)\n"
                f"  pratique reconcile vouch --tenant {slug} --reason TEXT    (if none was)\n"
                "  pratique key rotate, and pratique person reset-password    (to replace each)\n"
            )
