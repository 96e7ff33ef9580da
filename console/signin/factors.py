"""Authenticator apps, passkeys and recovery codes. allauth has the forms; this has the policy."""

import base64
from collections.abc import Callable
from typing import Any

from allauth.mfa import signals
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from cryptography.fernet import Fernet
from django.conf import settings
from django.contrib.auth import SESSION_KEY, logout
from django.contrib.auth.views import redirect_to_login
from django.contrib.sessions.models import Session
from django.db import transaction
from django.dispatch import Signal, receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.crypto import salted_hmac

from agents import audit
from agents.errors import NotFound
from agents.identity.actors import Actor
from agents.identity.directory import is_managed
from agents.models import Person
from agents.text import storable
from console.middleware import Handler

_PROVED = "second_factor_of"  # in a session: the person who showed one
_KEYED_OR_OPEN = ("/api/v1/", "/healthz", "/readyz", "/metrics")
_CHANGES = {
    signals.authenticator_added: "member.factor_added",
    signals.authenticator_removed: "member.factor_removed",
    signals.authenticator_reset: "member.factor_replaced",
}


class Adapter(DefaultMFAAdapter):  # type: ignore[misc]  # allauth has no stubs
    error_messages = DefaultMFAAdapter.error_messages | {
        "incorrect_code": "That code or passkey was not accepted."
    }

    def encrypt(self, text: str) -> str:
        return _cipher().encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        return _cipher().decrypt(encrypted_text).decode()

    def generate_authenticator_name(self, user: Person, type: str) -> str:
        return f"Passkey {Authenticator.objects.filter(user=user, type=type).count() + 1}"


def _cipher() -> Fernet:
    """Under the key that never changes, so that a new secret key locks nobody out."""
    derived = salted_hmac("pratique.factors", "", settings.DIGEST_KEY, algorithm="sha256")
    return Fernet(base64.urlsafe_b64encode(derived.digest()))


def has_second_factor(person: Person) -> bool:
    kinds = [Authenticator.Type.TOTP, Authenticator.Type.WEBAUTHN]
    return bool(Authenticator.objects.filter(user=person, type__in=kinds).exists())


def require_second_factor(get_response: Handler) -> Callable[[HttpRequest], HttpResponse]:
    """Middleware, so that a new page is covered without asking to be."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not settings.SECOND_FACTOR_REQUIRED or request.path.startswith(_KEYED_OR_OPEN):
            return get_response(request)
        detour = _detour(request)
        if detour and request.headers.get("HX-Request"):
            return HttpResponse(status=401)
        return detour or get_response(request)

    return middleware


def _detour(request: HttpRequest) -> HttpResponse | None:
    person = request.user
    if not isinstance(person, Person) or is_managed(person):
        return None
    if not has_second_factor(person):
        return None if request.path.startswith("/accounts/") else redirect("mfa_index")
    if request.session.get(_PROVED) != person.id:  # opened by password alone, before enrolment
        logout(request)
        return redirect_to_login(request.get_full_path())
    return None


@transaction.atomic
def reset_second_factors(*, username: str) -> None:
    """For the operator alone, as a login can span tenants. A lost device may hold a session."""
    person = Person.objects.filter(username=storable(username)).first()
    if person is None:
        raise NotFound(f"There is no login {username!r}. See: pratique person list --tenant T")
    Authenticator.objects.filter(user=person).delete()
    for session in Session.objects.filter(expire_date__gt=timezone.now()):
        if session.get_decoded().get(SESSION_KEY) == str(person.id):
            session.delete()
    for member in person.memberships.all():
        audit.record(Actor.operator(member.tenant_id), "member.factors_reset", member.id)


@receiver([signals.authenticator_used, signals.authenticator_added])
def _note_proof(request: HttpRequest, user: Person, **_: Any) -> None:
    request.session[_PROVED] = user.id


@receiver(list(_CHANGES))
def _audit_change(signal: Signal, user: Person, authenticator: Authenticator, **_: Any) -> None:
    for member in user.memberships.all():
        audit.record(Actor.of_member(member), _CHANGES[signal], member.id, kind=authenticator.type)
