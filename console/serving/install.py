"""Making an empty home usable: the tables, and a first login."""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

from agents import audit
from agents.errors import Conflict, NotFound
from agents.identity.actors import Actor
from agents.identity.directory import is_managed
from agents.identity.members import accept_invitation, add_member, invite, set_roles
from agents.identity.tenants import create_tenant
from agents.models import STAFF_ROLES, Member, Person, Tenant
from agents.text import storable

FIRST_USERNAME = "admin"
_ADVISORY_LOCK = int.from_bytes(b"pratique")


@dataclass(frozen=True)
class Login:
    username: str
    password: str


def is_migrated() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def migrate() -> None:
    with alone():
        if not is_migrated():
            call_command("migrate", verbosity=0, interactive=False)


def create_first_login() -> Login | None:
    """If nobody can sign in yet, make a login with every role in every tenant there is."""
    with alone(), transaction.atomic():
        if Person.objects.exists():
            return None
        login = Login(FIRST_USERNAME, _new_password())
        person = Person.objects.create_user(login.username, password=login.password)
        for tenant in Tenant.objects.all() or [create_tenant(slug="default")]:
            actor = Actor.operator(tenant.id)
            member = member_with_roles(actor=actor, name=login.username, roles=list(STAFF_ROLES))
            accept_invitation(token=invite(actor=actor, member=member), person=person)
        return login


@transaction.atomic
def member_with_roles(*, actor: Actor, name: str, roles: list[str]) -> Member:
    """The member `name`, added if new, holding at least `roles`."""
    member = Member.objects.filter(tenant_id=actor.tenant_id, name=storable(name.strip())).first()
    if member is None:
        return add_member(actor=actor, name=name, roles=roles)
    if not set(roles) <= set(member.roles):
        set_roles(actor=actor, member=member, roles=[*member.roles, *roles])
    return member


@transaction.atomic
def reset_password(*, username: str) -> Login:
    """For the operator alone, as a login can span tenants. It ends the login's sessions."""
    person = Person.objects.filter(username=storable(username)).first()
    if person is None:
        raise NotFound(f"There is no login {username!r}. See: pratique person list --tenant T")
    if is_managed(person):
        raise Conflict(f"{person.username} signs in through the identity provider.")
    login = Login(person.username, _new_password())
    person.set_password(login.password)
    person.save(update_fields=["password"])
    for member in person.memberships.all():
        audit.record(Actor.operator(member.tenant_id), "member.password_reset", member.id)
    return login


def _new_password() -> str:
    return secrets.token_hex(12)


@contextmanager
def alone() -> Iterator[None]:
    """Keeps out other processes that are setting up the same database, on any host."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK])
            try:
                yield
            finally:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [_ADVISORY_LOCK])
    else:
        with (settings.HOME / "setup.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
