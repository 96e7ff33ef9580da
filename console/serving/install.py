"""Making an empty home usable: the tables, and a first login."""

import fcntl
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from agents.actors import Actor
from agents.identity.members import accept_invitation, invite, member_with_roles
from agents.identity.tenants import create_tenant
from agents.models import STAFF_ROLES, Person, Tenant
from console.logins import new_password
from console.serving import database, failover, fingerprints, pooler

FIRST_USERNAME = "admin"
_ADVISORY_LOCK = int.from_bytes(b"pratique")


@dataclass(frozen=True)
class Login:
    username: str
    password: str


def is_migrated() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def prepare() -> None:
    """Check that this process may use the database, and migrate it. Every process starts here."""
    pooler.require_session_mode()  # first, as `alone` takes a session's lock
    with alone():
        verify()  # before any migration, as one can write keyed digests
        migrate()
        fingerprints.record()
        failover.notice(migrated=True)


def verify() -> None:
    """Raise `ImproperlyConfigured` if this process must not use the database."""
    database.require_utf8()
    loader = MigrationLoader(connection)
    for app, name in sorted(loader.applied_migrations.keys() - loader.disk_migrations.keys()):
        if app in ("agents", "memory"):
            raise ImproperlyConfigured(
                f"A later release has migrated this database ({app}.{name}). Run that release, "
                "or restore a backup from before the upgrade into a new database."
            )
    fingerprints.verify()


def migrate() -> None:
    """Apply any pending migrations. Call this inside `alone`."""
    if is_migrated():
        return
    if MigrationRecorder(connection).applied_migrations():
        print("Upgrading the database. A large one can take minutes.", file=sys.stderr)
    call_command("migrate", verbosity=0, interactive=False)


def create_first_login() -> Login | None:
    """If nobody can sign in yet, make a login with every role in every tenant there is."""
    with alone(), transaction.atomic():
        if Person.objects.exists():
            return None
        login = Login(FIRST_USERNAME, new_password())
        person = Person.objects.create_user(login.username, password=login.password)
        for tenant in Tenant.objects.all() or [create_tenant(slug="default")]:
            actor = Actor.operator(tenant.id)
            member = member_with_roles(actor=actor, name=login.username, roles=list(STAFF_ROLES))
            accept_invitation(token=invite(actor=actor, member=member), person=person)
        return login


@contextmanager
def alone() -> Iterator[None]:
    """Lock out other processes that are setting up the same database, on any host."""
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
