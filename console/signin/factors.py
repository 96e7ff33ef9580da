"""The policy on second factors: authenticator apps, passkeys and recovery codes."""

import base64
from typing import Any

from allauth.mfa import signals
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from allauth.mfa.stages import AuthenticateStage
from cryptography.fernet import Fernet
from django.conf import settings
from django.contrib.auth import logout
from django.contrib.auth.views import redirect_to_login
from django.dispatch import Signal, receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.crypto import salted_hmac

from agents.identity.directory import is_managed
from agents.models import Person
from console.logins import has_second_factor, record_change
from console.middleware import Handler

_PROVED = "second_factor_of"  # session key: the person who gave a second factor
_KEYED_OR_OPEN = ("/api/v1/", "/approve", "/healthz", "/readyz", "/metrics")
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
    """Return a cipher under the digest key. That never changes, so a rotation locks nobody out."""
    derived = salted_hmac("pratique.factors", "", settings.DIGEST_KEY, algorithm="sha256")
    return Fernet(base64.urlsafe_b64encode(derived.digest()))


class CodePrompt(AuthenticateStage):  # type: ignore[misc]  # allauth has no stubs
    """The step of a sign-in that asks for a second factor."""

    def is_resumable(self, request: HttpRequest) -> bool:
        """With the factor gone, the prompt and the sign-in form would redirect to each other."""
        return has_second_factor(self.login.user)


def require_second_factor(get_response: Handler) -> Handler:
    """Enforce PRATIQUE_SECOND_FACTOR. As middleware, it covers every new page too."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not settings.SECOND_FACTOR_REQUIRED or request.path.startswith(_KEYED_OR_OPEN):
            return get_response(request)
        detour = _detour(request)
        if detour and request.headers.get("HX-Request"):
            return HttpResponse(status=401)
        return detour or get_response(request)

    return middleware


def _detour(request: HttpRequest) -> HttpResponse | None:
    """Return a redirect if the person must first enrol a second factor, or sign in with it."""
    person = request.user
    if not isinstance(person, Person) or is_managed(person):
        return None
    if not has_second_factor(person):
        return None if request.path.startswith("/accounts/") else redirect("mfa_index")
    if request.session.get(_PROVED) != person.id:  # opened by password alone, before enrolment
        logout(request)
        return redirect_to_login(request.get_full_path())
    return None


@receiver([signals.authenticator_used, signals.authenticator_added])
def _note_proof(request: HttpRequest, user: Person, **_: Any) -> None:
    request.session[_PROVED] = user.id


@receiver(list(_CHANGES))
def _audit_change(signal: Signal, user: Person, authenticator: Authenticator, **_: Any) -> None:
    record_change(user, _CHANGES[signal], kind=authenticator.type)


@receiver(signals.authenticator_used)
def _audit_recovery(user: Person, authenticator: Authenticator, **_: Any) -> None:
    """Record the places, not the digits, of the used codes. A restore marks them as used again."""
    if authenticator.type == Authenticator.Type.RECOVERY_CODES:
        authenticator.refresh_from_db()  # allauth marked the code in another copy of the row
        mask = authenticator.data["used_mask"]
        used = [place for place in range(mask.bit_length()) if mask >> place & 1]
        record_change(user, "member.recovery_code_used", used=used)
