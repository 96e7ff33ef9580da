"""Tenants, and switching their agents and users off and on."""

import re

from django.db import transaction
from django.utils import timezone

from agents import audit
from agents.actors import Actor
from agents.errors import Conflict, Invalid, NotFound
from agents.limits import NAME_CHARS
from agents.models import Agent, EndUser, Role, Tenant

_SLUG = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")


@transaction.atomic
def create_tenant(*, slug: str) -> Tenant:
    if not _SLUG.fullmatch(slug):
        raise Invalid("A tenant's name is up to 63 lower-case letters, digits, - and _.")
    tenant, created = Tenant.objects.get_or_create(slug=slug)
    if not created:
        raise Conflict(f"The tenant {slug} already exists.")
    audit.record(Actor.operator(tenant.id), "tenant.created", tenant.id, slug=slug)
    return tenant


def find_tenant(slug: str) -> Tenant:
    tenant = Tenant.objects.filter(slug=slug).first() if _SLUG.fullmatch(slug) else None
    if tenant is None:
        raise NotFound(f"There is no tenant {slug!r}. Create it with: pratique tenant create NAME")
    return tenant


def checked_name(name: str) -> str:
    """Return a valid name. Names appear in the audit log, so none may hold invisible characters."""
    name = name.strip()
    if not name or len(name) > NAME_CHARS or not name.isprintable():
        raise Invalid(f"A name is 1 to {NAME_CHARS} printable characters.")
    return name


@transaction.atomic
def set_disabled(*, actor: Actor, subject: Agent | EndUser, disabled: bool) -> None:
    """Disable or enable an agent or user. While disabled, even their approved calls cannot run."""
    actor.require(Role.ADMIN, Role.SECURITY)
    subject.disabled_at = timezone.now() if disabled else None
    subject.save(update_fields=["disabled_at"])
    noun = "agent" if isinstance(subject, Agent) else "user"
    audit.record(actor, f"{noun}.{'disabled' if disabled else 'enabled'}", subject.id)
