"""The demo's tenant. Preparing it again keeps what a person has changed in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib.resources import files

from django.db import transaction
from django.utils import timezone

from agents import audiences
from agents.actors import Actor
from agents.dispatch.connectors import save_connector
from agents.gate.audience import Named
from agents.identity.keys import create_key, revoke_key
from agents.identity.members import add_member
from agents.identity.tenants import create_tenant
from agents.models import STAFF_ROLES, Person, Role, Tenant
from agents.policy.file import parse_policy
from agents.tools.registry import import_labels, tools_of
from console.demo.stage import USER
from console.demo.web import HOST
from console.serving.install import FIRST_USERNAME

SLUG = "demo"
AGENT = "scripted-researcher"
APP = "demo-app"
KEY_LIFE = timedelta(days=1)  # in case the demo is killed before it can revoke the key


@transaction.atomic
def prepare(*, smtp_port: int) -> Actor:
    actor = Actor.operator((Tenant.objects.filter(slug=SLUG).first() or _create()).id)
    if "hr" not in audiences.named_in(actor.tenant_id):
        audiences.save(actor=actor, audiences={"hr": Named((USER, "hana@example.com"))})
    labels = parse_policy(files(__package__).joinpath("labels.toml").read_bytes()).tools
    # A first label is the demo's own, perhaps an earlier version's.
    changed = {tool.name for tool in tools_of(actor.tenant_id).filter(label_version__gt=1)}
    import_labels(actor=actor, labels={n: each for n, each in labels.items() if n not in changed})
    server = {"host": HOST, "port": smtp_port, "security": "none", "sender": "agent@example.com"}
    save_connector(actor=actor, name="demo-inbox", kind="smtp", options=server)
    return actor


@contextmanager
def key_for(actor: Actor, role: Role) -> Iterator[str]:
    """Yield a key of the demo's agent or application, and revoke it afterwards."""
    expires_at, name = timezone.now() + KEY_LIFE, AGENT if role == Role.AGENT else APP
    key, secret = create_key(actor=actor, role=role, name=name, expires_at=expires_at)
    try:
        yield secret
    finally:
        revoke_key(actor=actor, key=key)


def _create() -> Tenant:
    tenant = create_tenant(slug=SLUG)
    # If there is no login yet, the first one joins every tenant when it is made.
    if person := Person.objects.filter(username=FIRST_USERNAME).first():
        actor = Actor.operator(tenant.id)
        add_member(actor=actor, name=person.username, roles=STAFF_ROLES, person=person)
    return tenant
