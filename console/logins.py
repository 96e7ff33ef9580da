"""Changes to a login. A login can span tenants, so each change is audited in all of them."""

import logging
import secrets
from typing import Any

from allauth.account.utils import filter_users_by_username
from allauth.core import ratelimit
from allauth.mfa.models import Authenticator
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone
from redis import RedisError

from agents import audit
from agents.actors import Actor
from agents.errors import Conflict, NotFound
from agents.identity.directory import is_managed
from agents.models import Person
from agents.text import storable

logger = logging.getLogger(__name__)


def find_login(username: str) -> Person:
    """Return the login with this username, in any case, as the sign-in form would."""
    username = storable(username.strip())
    found: list[Person] = list(filter_users_by_username(username))
    found = [person for person in found if person.username == username] or found
    if len(found) != 1:
        raise NotFound(f"There is no login {username!r}. See: pratique person list --tenant T")
    return found[0]


def has_second_factor(person: Person) -> bool:
    kinds = [Authenticator.Type.TOTP, Authenticator.Type.WEBAUTHN]
    return bool(Authenticator.objects.filter(user=person, type__in=kinds).exists())


def record_change(person: Person, action: str, *, by_operator: bool = False, **detail: Any) -> None:
    """Write an audit row in each of the person's tenants."""
    for member in person.memberships.all():
        actor = Actor.operator(member.tenant_id) if by_operator else Actor.of_member(member)
        audit.record(actor, action, member.id, login=person.username, **detail)


@transaction.atomic
def change_password(*, person: Person, password: str) -> None:
    """Set the password that a person has chosen for themselves."""
    person.set_password(password)
    person.save(update_fields=["password"])
    record_change(person, "member.password_changed")


def reset_password(*, person: Person) -> str:
    """Give a login a random password and return it. That ends its sessions and its lockout.

    It also ends a suspension. Recovery codes and passkeys from before it are then removed, as
    they may have been used or given up. An authenticator app stays: it opens nothing by itself.
    """
    if is_managed(person):
        raise Conflict(f"{person.username} signs in through the identity provider.")
    person.set_password(password := new_password())
    with transaction.atomic():
        person.save(update_fields=["password"])
        record_change(person, "member.password_reset", by_operator=True)
        if person.memberships.exclude(suspended_by="").update(suspended_by=""):
            factors = Authenticator.objects.filter(user=person)
            for factor in factors.exclude(type=Authenticator.Type.TOTP):
                factor.delete()
                record_change(person, "member.factor_removed", by_operator=True, kind=factor.type)
    _end_lockout(person)
    return password


def reset_second_factors(*, person: Person) -> None:
    """Remove a login's factors and end its lockout. End its sessions too: a lost device has one."""
    with transaction.atomic():
        Authenticator.objects.filter(user=person).delete()
        end_sessions(person)
        record_change(person, "member.factors_reset", by_operator=True)
    _end_lockout(person)


def end_sessions(person: Person) -> None:
    for session in Session.objects.filter(expire_date__gt=timezone.now()):
        if session.get_decoded().get(SESSION_KEY) == str(person.id):
            session.delete()


def new_password() -> str:
    return secrets.token_hex(12)


def attempts_key(username: str) -> str:
    """Return the name under which allauth counts the wrong passwords for a login."""
    return f"password:{username.lower()}"


def _end_lockout(person: Person) -> None:
    """Forget the login's wrong passwords and codes, in the cache that the server also uses."""
    request = HttpRequest()
    request.META["REMOTE_ADDR"] = "::"  # allauth also clears an address's count: use a dummy
    try:
        for key in (attempts_key(person.username), f"mfa-auth-user-{person.pk}"):
            ratelimit.clear(request, action="login_failed", key=key)
    except RedisError as error:  # a leaked password must be replaceable during an outage too
        logger.warning("Redis is down, so a lockout may last its five minutes: %s", error)
