"""People in a tenant: their roles, and the invitation that ties a member to a login."""

import secrets
from collections.abc import Iterable
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from agents import audit
from agents.actors import Actor
from agents.db import locks
from agents.errors import Conflict, Invalid, NotFound
from agents.identity.tenants import checked_name
from agents.models import STAFF_ROLES, Member, Person, Reservation, Role
from agents.text import digest

INVITATION_LIFE = timedelta(days=3)


def lock(tenant_id: str) -> None:
    """Keep the tenant's members and their roles as they are until this transaction ends."""
    locks.exclusive(f"members:{tenant_id}")


def namesakes(tenant_id: str, name: str) -> list[Member]:
    """Return the members called `name`, in any case. SQLite would fold only ASCII letters."""
    everyone = Member.objects.filter(tenant_id=tenant_id).order_by("id")
    return [member for member in everyone if member.name.casefold() == name.strip().casefold()]


def find_member(tenant_id: str, name: str) -> Member | None:
    """Return the member called `name`. Case matters only if two names differ in nothing else."""
    found = namesakes(tenant_id, name)
    found = [member for member in found if member.name == name.strip()] or found
    if len(found) > 1:
        raise Conflict(f"Say which member you mean: {' or '.join(each.name for each in found)}.")
    return found[0] if found else None


@transaction.atomic
def add_member(
    *, actor: Actor, name: str, roles: Iterable[str], person: Person | None = None
) -> Member:
    actor.require(Role.ADMIN)
    name, roles = checked_name(name), _checked_roles(roles)
    lock(actor.tenant_id)
    if taken := namesakes(actor.tenant_id, name):
        raise Conflict(f"This tenant already has a member named {taken[0].name}.")
    member = Member.objects.create(tenant_id=actor.tenant_id, name=name, roles=roles, person=person)
    audit.record(actor, "member.added", member.id, name=member.name, roles=member.roles)
    return member


@transaction.atomic
def member_with_roles(*, actor: Actor, name: str, roles: list[str]) -> Member:
    """Return the member `name`, added if new, and given any of `roles` that they lack."""
    lock(actor.tenant_id)
    member = find_member(actor.tenant_id, name)
    if member is None:
        return add_member(actor=actor, name=name, roles=roles)
    if not set(roles) <= set(member.roles):
        set_roles(actor=actor, member=member, roles=[*member.roles, *roles])
    return member


@transaction.atomic
def set_roles(*, actor: Actor, member: Member, roles: Iterable[str]) -> None:
    """Give `member` exactly these roles. With none they are removed, and their history stays.

    What came with a role ends with it, so that it cannot come back with a new one: the role's
    keys, a reviewer's groups and reserved calls, and with the last role an open invitation.
    """
    lock(actor.tenant_id)
    if actor.kind == "person":  # or two admins could remove each other at the same moment
        Actor.of_member(Member.objects.get(id=actor.id)).require(Role.ADMIN)
    actor.require(Role.ADMIN)
    member.refresh_from_db()
    before, after = member.roles, _checked_roles(roles)
    if member.id == actor.id and Role.ADMIN not in after:
        raise Conflict("You cannot take away your own admin role. Ask another admin.")
    member.roles = after
    if not after:
        member.invitation_digest, member.invitation_expires_at = "", None
    member.save()
    groups = [] if Role.REVIEWER in after else _stop_reviewing(member)
    left = {"left_groups": groups} if groups else {}
    audit.record(actor, "member.roles_changed", member.id, before=before, after=after, **left)
    keys = member.keys.filter(revoked_at=None).exclude(role__in=after)
    audit.record_all([audit.event(actor, "key.revoked", key.id) for key in keys])
    keys.update(revoked_at=timezone.now())


def _stop_reviewing(member: Member) -> list[str]:
    """Free the member's reserved calls, take them out of their groups, and return the groups."""
    Reservation.objects.filter(member=member).delete()
    groups = sorted(member.seats.values_list("group", flat=True))
    member.seats.all().delete()
    return groups


@transaction.atomic
def invite(*, actor: Actor, member: Member) -> str:
    """Return a one-time token, which replaces any earlier one."""
    actor.require(Role.ADMIN)
    lock(actor.tenant_id)
    member.refresh_from_db()
    if member.person_id:
        raise Conflict(f"{member.name} already has a login.")
    if not member.roles:
        raise Conflict(f"{member.name} has no role. Give them one, then invite them.")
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
        raise NotFound(
            "This invitation has been used, has expired or was withdrawn. Ask an admin for another."
        )
    return member


@transaction.atomic
def accept_invitation(*, token: str, person: Person) -> Member:
    lock(invited_member(token).tenant_id)
    member = invited_member(token)  # it may have been used or withdrawn while this waited
    if person.memberships.filter(tenant_id=member.tenant_id).exists():
        raise Conflict("This login already belongs to a member of the tenant.")
    member.person, member.invitation_digest, member.invitation_expires_at = person, "", None
    member.save()
    audit.record(Actor.of_member(member), "member.joined", member.id, login=person.username)
    return member


def _checked_roles(roles: Iterable[str]) -> list[str]:
    wanted = set(roles)
    if not wanted <= set(STAFF_ROLES):
        raise Invalid(f"A person's roles are {', '.join(STAFF_ROLES)}.")
    return [role.value for role in STAFF_ROLES if role in wanted]
