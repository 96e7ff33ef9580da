"""Replaying changes to logins, so that no password, factor or code that was given up works again.

The log holds no secrets, so the new ones cannot be put back. The old ones are taken away, and the
operator gives the person a new password.
"""

from allauth.mfa import app_settings
from allauth.mfa.models import Authenticator
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.db.models import QuerySet

from agents import access
from agents.actors import Actor
from agents.calls import restore_hold
from agents.errors import NotFound
from agents.identity.directory import is_managed
from agents.models import AuditEvent, Member, Person
from console import logins
from console.backup.log import Entry


def without_password(actor: Actor) -> list[Person]:
    """Return the logins with a role in the tenant whose password a replay has voided."""
    void = access.in_tenant(Member, actor).filter(
        person__password__startswith=UNUSABLE_PASSWORD_PREFIX
    )
    people = [each.person for each in void.select_related("person").order_by("name") if each.roles]
    return [person for person in people if person and not is_managed(person)]


def void_password(actor: Actor, entry: Entry) -> str:
    """Make the backup's password unusable, because it has been replaced since."""
    person = _login(actor, entry)
    # The same change is in each of the person's tenants' logs, and may be replayed already.
    resets = AuditEvent.objects.filter(subject=entry.subject, action="member.password_reset")
    if resets.filter(created_at__gt=restore_hold.lock(actor).created_at).exists():
        return "The password has been reset since the restore."
    if person.has_usable_password():
        person.set_unusable_password()
        person.save(update_fields=["password"])
        logins.record_change(person, "member.password_voided", by_operator=True)
    return f"The password of {person.username} is void. Reset it."


def remove_factors(actor: Actor, entry: Entry) -> str:
    """Remove the backup's factors of the kind that the entry names, or of every kind."""
    person = _login(actor, entry)
    factors = _backed_up_factors(actor, person)
    if kind := entry.detail.get("kind"):
        factors = factors.filter(type=kind)
    for factor in factors:
        factor.delete()
        logins.record_change(person, "member.factor_removed", by_operator=True, kind=factor.type)
    if factors:
        logins.end_sessions(person)
    return f"Removed again. {require_factor(actor, entry)}"


def require_factor(actor: Actor, entry: Entry) -> str:
    """Void the password if no second factor is left, so that it alone cannot open the login."""
    person = _login(actor, entry)
    if logins.has_second_factor(person):
        return f"{person.username} still has a second factor."
    Authenticator.objects.filter(user=person).delete()  # recovery codes, with nothing to recover
    return f"No second factor is left. {void_password(actor, entry)}"


def use_codes(actor: Actor, entry: Entry) -> str:
    """Mark recovery codes as used. The entry lists their places in the person's set of ten."""
    person, used = _login(actor, entry), entry.detail["used"]
    places = range(app_settings.RECOVERY_CODE_COUNT)
    sets = _backed_up_factors(actor, person).filter(type=Authenticator.Type.RECOVERY_CODES)
    for codes in sets.select_for_update():
        codes.data["used_mask"] |= sum(1 << place for place in places if place in used)
        codes.save(update_fields=["data"])
        logins.record_change(person, entry.action, by_operator=True, used=used)
    return "The code counts as used again."


def _login(actor: Actor, entry: Entry) -> Person:
    members = access.in_tenant(Member, actor).filter(id=entry.subject)
    restored = Person.objects.filter(date_joined__lt=restore_hold.lock(actor).created_at)
    if person := restored.filter(memberships__in=members).first():
        return person
    raise NotFound("They joined after the backup, so their login is not here. Invite them again.")


def _backed_up_factors(actor: Actor, person: Person) -> "QuerySet[Authenticator]":
    factors: QuerySet[Authenticator] = Authenticator.objects.filter(user=person)
    return factors.filter(created_at__lt=restore_hold.lock(actor).created_at)
