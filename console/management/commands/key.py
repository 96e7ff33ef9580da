from datetime import timedelta
from typing import Any

from django.core.management import CommandParser
from django.utils import timezone

from agents import access
from agents.identity.keys import create_key, revoke_key
from agents.models import Key, Role
from console.management import base


class Command(base.Command):
    help = "Create, list and revoke API keys."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="print a new key; it is never shown again")
        create.add_argument("--role", required=True, choices=Role.values)
        create.add_argument("--name", required=True, help="the agent or person; created if new")
        create.add_argument("--expires-days", type=base.count, metavar="N", help="default: never")
        revoke = actions.add_parser("revoke", help="make a key stop working")
        revoke.add_argument("id", help="the key's id, from `pratique key list`")
        base.add_tenant_option(create, revoke, actions.add_parser("list", help="list the keys"))

    def create(
        self, *, tenant: str, role: str, name: str, expires_days: int | None, **_: Any
    ) -> None:
        expiry = timezone.now() + timedelta(days=expires_days) if expires_days else None
        actor = base.operator(tenant)
        self.say(create_key(actor=actor, role=role, name=name, expires_at=expiry)[1])

    def revoke(self, *, tenant: str, id: str, **_: Any) -> None:
        actor = base.operator(tenant)
        key = access.one(access.in_tenant(Key, actor), id)
        revoke_key(actor=actor, key=key)
        self.say(f"Revoked {key.id}, a key of {key.holder.name}.")

    def list(self, *, tenant: str, **_: Any) -> None:
        keys = access.in_tenant(Key, base.operator(tenant)).select_related("agent", "member")
        self.table(
            ["ID", "STARTS", "ROLE", "NAME", "STATE", "EXPIRES", "LAST USED"],
            (
                (k.id, k.hint, k.role, k.holder.name, _state(k), k.expires_at, k.last_used_at)
                for k in keys.order_by("created_at")
            ),
        )


def _state(key: Key) -> str:
    return "live" if key.live else "revoked" if key.revoked_at else "expired"
