from argparse import ArgumentTypeError
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.core.management import CommandError, CommandParser
from django.utils import timezone

from agents import access
from agents.identity.actors import Actor
from agents.identity.keys import create_key, revoke_key, rotate_key
from agents.identity.scopes import SCOPES
from agents.models import Key, Role
from console.management import base


def _hours(text: str) -> timedelta:
    if not (text.isdecimal() and int(text) <= 9999):
        raise ArgumentTypeError("must be from 0 to 9999")
    return timedelta(hours=int(text))


class Command(base.Command):
    help = "Create, list, rotate and revoke API keys."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="print a new key; it is never shown again")
        create.add_argument("--role", required=True, choices=Role.values)
        create.add_argument("--name", required=True, help="the agent or person; created if new")
        create.add_argument("--expires-days", type=base.count, metavar="N", help="default: never")
        create.add_argument(
            "--scope",
            dest="scopes",
            action="append",
            default=[],
            choices=list(SCOPES),
            help="limit the key to this part of the API; repeat it for several",
        )
        create.add_argument(
            "--rate-limit", type=int, metavar="N", help="requests a minute; default: the install's"
        )
        rotate = actions.add_parser("rotate", help="print a key's successor")
        rotate.add_argument("id", help="the key's id, from `pratique key list`")
        rotate.add_argument(
            "--grace-hours",
            type=_hours,
            default="24",
            metavar="N",
            help="how long the old key still works; default: 24",
        )
        revoke = actions.add_parser("revoke", help="make a key stop working")
        revoke.add_argument("id", help="the key's id, from `pratique key list`")
        base.add_tenant_option(
            create, rotate, revoke, actions.add_parser("list", help="list the keys")
        )

    def create(
        self,
        *,
        tenant: str,
        role: str,
        name: str,
        expires_days: int | None,
        scopes: Sequence[str],
        rate_limit: int | None,
        **_: Any,
    ) -> None:
        expiry = timezone.now() + timedelta(days=expires_days) if expires_days else None
        actor = base.operator(tenant)
        made = create_key(
            actor=actor,
            role=role,
            name=name,
            expires_at=expiry,
            scopes=scopes,
            rate_limit=rate_limit,
        )
        self.say(made[1])

    def rotate(self, *, tenant: str, id: str, grace_hours: timedelta, **_: Any) -> None:
        actor = base.operator(tenant)
        key = _key(actor, id)
        self.say(rotate_key(actor=actor, key=key, grace=grace_hours)[1])
        self.note(f"The old key stops working at {key.expires_at:%Y-%m-%dT%H:%MZ}.")

    def revoke(self, *, tenant: str, id: str, **_: Any) -> None:
        actor = base.operator(tenant)
        key = _key(actor, id)
        revoke_key(actor=actor, key=key)
        self.say(f"Revoked {key.id}, a key of {key.holder.name}.")

    def list(self, *, tenant: str, **_: Any) -> None:
        keys = access.in_tenant(Key, base.operator(tenant)).select_related("agent", "member")
        self.table(
            ["ID", "STARTS", "ROLE", "NAME", "STATE", "EXPIRES", "LAST USED", "SCOPES", "A MINUTE"],
            (
                (
                    k.id,
                    k.hint,
                    k.role,
                    k.holder.name,
                    _state(k),
                    k.expires_at,
                    k.last_used_at,
                    ",".join(k.scopes) or "all",
                    k.rate_limit,
                )
                for k in keys.order_by("created_at")
            ),
        )


def _key(actor: Actor, id: str) -> Key:
    if id.startswith("pq_"):  # not repeated, as it may be a whole key
        raise CommandError("Give the key's id, which starts with key_. `key list` shows both.")
    return access.one(access.in_tenant(Key, actor), id)


def _state(key: Key) -> str:
    return "live" if key.live else "revoked" if key.revoked_at else "expired"
