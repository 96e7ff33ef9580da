import sys
from argparse import ArgumentTypeError
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.core.management import CommandError, CommandParser
from django.utils import timezone

from agents import access
from agents.actors import Actor
from agents.identity.keys import create_key, revoke_key, rotate_key
from agents.identity.scopes import SCOPES
from agents.models import Agent, Key, Role
from console.management import base

_QUESTION = """Who writes to this agent?
  user       Only its own user, as with a personal assistant
  outsiders  Outsiders, as with a helpdesk or a shared inbox. Every message is then untrusted"""
_ANSWERS = {
    Agent.Writers.USER.value: "Only its own user writes to this agent. If outsiders do, as with a "
    "helpdesk, pass --writers outsiders.",
    Agent.Writers.OUTSIDERS.value: "Outsiders write to this agent, so every message is untrusted.",
}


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
        create.add_argument(
            "--name", required=True, help="the agent, app or person; created if new"
        )
        create.add_argument("--user", help="the only user for whom an app's key speaks")
        create.add_argument(
            "--writers",
            choices=Agent.Writers.values,
            default="",
            help="who writes to the agent: only its own user, or outsiders, as with a helpdesk; "
            "for a new agent a terminal asks, and a script gets `user`",
        )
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
        rotate = actions.add_parser("rotate", help="print a new key that replaces an old one")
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

    def create(self, *, actor: Actor, role: str, name: str, writers: str, **given: Any) -> None:
        days = given["expires_days"]
        if role == Role.AGENT and not access.in_tenant(Agent, actor).filter(name=name).exists():
            writers = writers or self._ask_who_writes()
        key, secret = create_key(
            actor=actor,
            role=role,
            name=name,
            expires_at=timezone.now() + timedelta(days=days) if days else None,
            scopes=given["scopes"],
            rate_limit=given["rate_limit"],
            writers=writers,
            user=given["user"],
        )
        self.say(secret)
        if key.agent:
            self.note(_ANSWERS[key.agent.writers])

    def _ask_who_writes(self) -> str:
        """Return the answer of the person at the terminal, or nothing if nobody would see it."""
        if not (sys.stdin and sys.stdin.isatty() and self.stderr.isatty()):
            return ""
        self.note(_QUESTION)
        while True:
            self.stderr.write("Type user or outsiders: ", style_func=str, ending="")
            self.stderr.flush()
            if not (line := sys.stdin.readline()):
                raise CommandError("No answer, so no key was made.")
            if (answer := line.strip().lower()) in Agent.Writers.values:
                return answer

    def rotate(self, *, actor: Actor, id: str, grace_hours: timedelta, **_: Any) -> None:
        key = _key(actor, id)
        self.say(rotate_key(actor=actor, key=key, grace=grace_hours)[1])
        self.note(f"The old key stops working at {key.expires_at:%Y-%m-%dT%H:%MZ}.")

    def revoke(self, *, actor: Actor, id: str, **_: Any) -> None:
        key = _key(actor, id)
        revoke_key(actor=actor, key=key)
        self.say(f"Revoked {key.id}, a key of {key.holder.name}.")

    def list(self, *, actor: Actor, **_: Any) -> None:
        keys = access.in_tenant(Key, actor).select_related("agent", "member", "app", "user")
        self.table(
            ["ID", "STARTS", "ROLE", "NAME", "STATE", "EXPIRES", "LAST USED", "SCOPES", "A MINUTE"],
            map(_row, keys.order_by("created_at")),
        )


def _key(actor: Actor, id: str) -> Key:
    if id.startswith("pq_"):  # not repeated, as it may be a whole key
        raise CommandError("Give the key's id, which starts with key_. `key list` shows both.")
    return access.one(access.in_tenant(Key, actor), id)


def _row(key: Key) -> Sequence[object]:
    ended = "revoked" if key.revoked_at else "expired"
    state = ended if not key.live else "suspended" if key.suspended_by else "live"
    use = key.expires_at, key.last_used_at, ",".join(key.scopes) or "all", key.rate_limit
    name = f"{key.holder.name}, for {key.user.name}" if key.user else key.holder.name
    return key.id, key.hint, key.role, name, state, *use
