from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.core.management import CommandParser
from django.db import transaction

from agents import access
from agents.actors import Actor
from agents.errors import NotFound
from agents.identity import members
from agents.models import STAFF_ROLES, Member
from console import logins
from console.management import base


class Command(base.Command):
    help = "Invite, list and remove people, and reset a lost password or second factor."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        invite = actions.add_parser("invite", help="print a one-time link to join a tenant")
        invite.add_argument("--name", required=True, help="the member; added if new")
        change = actions.add_parser("set-roles", help="give a member exactly these roles")
        remove = actions.add_parser(
            "remove", help="take away a member's roles, keys and invitation"
        )
        for each in (change, remove):
            each.add_argument("--name", required=True, help="the member")
        for each in (invite, change):
            each.add_argument(
                "--role",
                dest="roles",
                action="append",
                required=True,
                choices=[role.value for role in STAFF_ROLES],
                help="repeat it for several roles",
            )
        listing = actions.add_parser("list", help="list a tenant's people")
        base.add_tenant_option(invite, change, remove, listing)
        reset = actions.add_parser("reset-password", help="print a new random password")
        reset.add_argument("username")
        lost = actions.add_parser("reset-second-factor", help="remove all of a login's factors")
        lost.add_argument("username")

    def invite(self, *, actor: Actor, name: str, roles: list[str], **_: Any) -> None:
        with transaction.atomic():
            member = members.member_with_roles(actor=actor, name=name, roles=roles)
            token = members.invite(actor=actor, member=member)
        self.say(f"{settings.PUBLIC_URL}/join/{token}")
        self.note(f"The link works once, within {members.INVITATION_LIFE.days} days.")

    def set_roles(self, *, actor: Actor, name: str, roles: Sequence[str] = (), **_: Any) -> None:
        member = members.find_member(actor.tenant_id, name)
        if member is None:
            raise NotFound(f"There is no member named {name!r}. See: pratique person list")
        members.set_roles(actor=actor, member=member, roles=roles)
        self.say(f"The roles of {member.name}: {', '.join(member.roles) or 'none'}.")

    remove = set_roles

    def reset_password(self, *, username: str, **_: Any) -> None:
        self.say(logins.reset_password(person=logins.find_login(username)))

    def reset_second_factor(self, *, username: str, **_: Any) -> None:
        person = logins.find_login(username)
        logins.reset_second_factors(person=person)
        self.say(f"{person.username} is signed out, and has no second factor or recovery codes.")

    def list(self, *, actor: Actor, **_: Any) -> None:
        people = access.in_tenant(Member, actor).select_related("person")
        self.table(
            ["NAME", "ROLES", "USERNAME"],
            ((m.name, ",".join(m.roles), m.person) for m in people.order_by("name")),
        )
