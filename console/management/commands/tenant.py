from typing import Any

from django.core.management import CommandParser

from agents.identity.tenants import create_tenant
from agents.models import Person, Tenant
from console.management import base


class Command(base.Command):
    help = "Create and list tenants. Each has its own agents, people, tools and runs."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="create a tenant")
        create.add_argument("name", help="lower-case letters, digits, - and _")
        actions.add_parser("list", help="print the tenants' names")

    def create(self, *, name: str, **_: Any) -> None:
        self.say(f"Created the tenant {create_tenant(slug=name).slug}.")
        if Person.objects.exists():
            self.note(
                "To open it in the console: "
                f"pratique person invite --tenant {name} --role admin --name NAME"
            )

    def list(self, **_: Any) -> None:
        for tenant in Tenant.objects.order_by("slug"):
            self.say(tenant.slug)
