"""People in a tenant: their roles, and the invitation that ties a member to a login."""

import secrets
from collections.abc import Iterable
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from agents import audit
from agents.errors import Conflict, Invalid, NotFound
from agents.identity.actors import Actor
from agents.identity.tenants import checked_name
from agents.models import STAFF_ROLES, Member, Person, Role
from agents.text import digest

INVITATION_LIFE = timedelta(days=3)


@transaction.atomic
def add_member(
    *, actor: Actor, name: str, roles: Iterable[str], person: Person | None = None
) -> Member:
    actor.require(Role.ADMIN)
    member, created = Member.objects.get_or_create(
        tenant_id=actor.tenant_id,
        name=checked_name(name),
        defaults={"roles": _checked_roles(roles), "person": person},
    )
    if not created:
        raise Conflict(f"This tenant already has a member named {member.name}.")
    audit.record(actor, "member.added", member.id, name=member.name, roles=member.roles)
    return member


@transaction.atomic
def set_roles(*, actor: Actor, member: Member, roles: Iterable[str]) -> None:
    """With no role left a member can do nothing, by login or by key; their history stays."""
    actor.require(Role.ADMIN)
    before, after = member.roles, _checked_roles(roles)
    if member.id == actor.id and Role.ADMIN not in after:
        raise Conflict("You cannot take away your own admin role. Ask another admin.")
    member.roles = after
    member.save(update_fields=["roles"])
    audit.record(actor, "member.roles_changed", member.id, before=before, after=after)


@transaction.atomic
def invite(*, actor: Actor, member: Member) -> str:
    """Return a one-time token, which replaces any earlier one."""
    actor.require(Role.ADMIN)
    if member.person_id:
        raise Conflict(f"{member.name} already has a login.")
    token = secrets.token_urlsafe(32)
    member.invitation_digest = digest(token)
    member.invitation_expires_at = timezone.now() + INVITATION_LIFE
    member.save(update_fields=["invitation_digest", "invitation_expires_at"])
    audit.record(actor, "member.invited", member.id)
    return token


def invited_member(token: str) -> Member:
    member = Member.objects.filter(
        invitation_digest=digest(token), invitation_expires_at__gt=timezone.now()
    ).first()
    if member is None:
        raise NotFound("This invitation has been used or has expired. Ask an admin for a new one.")
    return member


@transaction.atomic
def accept_invitation(*, token: str, person: Person) -> Member:
    member = invited_member(token)
    if person.memberships.filter(tenant_id=member.tenant_id).exists():
        raise Conflict("This login already belongs to a member of the tenant.")
    unclaimed = Member.objects.filter(id=member.id, person=None)
    if not unclaimed.update(person=person, invitation_digest="", invitation_expires_at=None):
        raise Conflict("This invitation has just been used.")
    member.refresh_from_db()
    audit.record(Actor.of_member(member), "member.joined", member.id, login=person.username)
    return member


def _checked_roles(roles: Iterable[str]) -> list[str]:
    wanted = set(roles)
    if not wanted <= set(STAFF_ROLES):
        raise Invalid(f"A person's roles are {', '.join(STAFF_ROLES)}.")
    return [role.value for role in STAFF_ROLES if role in wanted]
