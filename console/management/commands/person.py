from typing import Any

from django.conf import settings
from django.core.management import CommandParser
from django.db import transaction

from agents import access
from agents.identity.members import INVITATION_LIFE, invite
from agents.models import STAFF_ROLES, Member
from console.management import base
from console.serving import install
from console.signin.factors import reset_second_factors


class Command(base.Command):
    help = "Invite and list people, and reset a lost password or second factor."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        invite = actions.add_parser("invite", help="print a one-time link to join a tenant")
        invite.add_argument("--name", required=True, help="the member; added if new")
        invite.add_argument(
            "--role",
            dest="roles",
            action="append",
            required=True,
            choices=[role.value for role in STAFF_ROLES],
            help="repeat it for several roles",
        )
        base.add_tenant_option(invite, actions.add_parser("list", help="list a tenant's people"))
        reset = actions.add_parser("reset-password", help="print a new random password")
        reset.add_argument("username")
        lost = actions.add_parser("reset-second-factor", help="remove all of a login's factors")
        lost.add_argument("username")

    def invite(self, *, tenant: str, name: str, roles: list[str], **_: Any) -> None:
        actor = base.operator(tenant)
        with transaction.atomic():
            member = install.member_with_roles(actor=actor, name=name, roles=roles)
            token = invite(actor=actor, member=member)
        self.say(f"{settings.PUBLIC_URL}/join/{token}")
        self.note(f"The link works once, within {INVITATION_LIFE.days} days.")

    def reset_password(self, *, username: str, **_: Any) -> None:
        self.say(install.reset_password(username=username).password)

    def reset_second_factor(self, *, username: str, **_: Any) -> None:
        reset_second_factors(username=username)
        self.say(f"{username} is signed out, and has no second factor or recovery codes.")

    def list(self, *, tenant: str, **_: Any) -> None:
        members = access.in_tenant(Member, base.operator(tenant)).select_related("person")
        self.table(
            ["NAME", "ROLES", "USERNAME"],
            ((m.name, ",".join(m.roles), m.person) for m in members.order_by("name")),
        )
