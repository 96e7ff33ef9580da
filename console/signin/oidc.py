"""Single sign-on. allauth speaks the protocol; this decides who the person is, and their roles."""

import logging
from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount, SocialLogin
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView, OAuth2LoginView
from django.conf import settings
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from requests import RequestException

from agents.identity import directory
from agents.models import Tenant
from agents.text import digest, storable
from console.signin.oidc_protocol import Protocol

logger = logging.getLogger(__name__)
_FAILED = "The identity provider did not confirm who you are. Try again."
_NO_ROLE = "None of your groups has a role in Pratique. Ask whoever manages your groups."
_GROUPS_LEFT_OUT = (
    "The identity provider left out your groups, as Entra ID does for someone who is in very many. "
    "Your roles are unchanged. Ask its admin to send only the groups assigned to Pratique."
)


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]  # allauth has no stubs
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """Choose the login here, so that none of allauth's matching or linking applies."""
        data = sociallogin.account.extra_data
        token, profile = data.get("id_token", {}), data.get("userinfo", {})
        if not token.get("sub") or (profile and profile.get("sub") != token["sub"]):
            logger.warning("Single sign-on failed: no ID token, or one for another subject.")
            raise ImmediateHttpResponse(_refusal(request, _FAILED, 401))
        claims = profile | token
        if _groups_are_elsewhere(claims):
            logger.warning("Single sign-on failed: the provider sent a pointer to the groups.")
            raise ImmediateHttpResponse(_refusal(request, _GROUPS_LEFT_OUT, 403))
        account = _admit(claims)
        if account is None:
            raise ImmediateHttpResponse(_refusal(request, _NO_ROLE, 403))
        sociallogin.account, sociallogin.user = account, account.user
        sociallogin.state["process"] = "login"  # the query string could ask for "connect"

    def on_authentication_error(
        self, request: HttpRequest, *_: Any, exception: Exception | None = None, **__: Any
    ) -> None:
        logger.warning("Single sign-on failed or was cancelled.", exc_info=exception)
        raise ImmediateHttpResponse(_refusal(request, _FAILED, 401))


def _groups_are_elsewhere(claims: dict[str, Any]) -> bool:
    """Whether the provider says that the person has groups, but does not list them."""
    name = settings.OIDC_GROUPS_CLAIM
    return name not in claims and bool(
        name in (claims.get("_claim_names") or ()) or claims.get(f"has{name}")
    )


@transaction.atomic
def _admit(claims: dict[str, Any]) -> SocialAccount | None:
    """Sync the person's roles with their groups. Return the account if any role is left."""
    grants = _grants(claims.get(settings.OIDC_GROUPS_CLAIM))
    # A subject is unique only at its issuer, which an operator may change.
    identity = {"provider": digest(claims["iss"]), "uid": digest(storable(str(claims["sub"])))}
    account = SocialAccount.objects.filter(**identity).first()
    if account is None and grants:
        name = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
        account = SocialAccount.objects.create(user=directory.create_person(name=name), **identity)
    if account:
        directory.sync_roles(person=account.user, grants=grants)
    return account if grants else None


def _grants(claim: object) -> dict[str, set[str]]:
    if claim is None:
        logger.warning("The identity provider sent no %s claim.", settings.OIDC_GROUPS_CLAIM)
    groups = claim if isinstance(claim, list) else [claim]
    grants = {}
    for slug in Tenant.objects.filter(slug__in=settings.OIDC_ROLES).values_list("slug", flat=True):
        mapped = settings.OIDC_ROLES[slug].items()
        if roles := {role for role, names in mapped if any(name in groups for name in names)}:
            grants[slug] = roles
    return grants


def _refusal(request: HttpRequest, detail: str, status: int) -> HttpResponse:
    return render(request, "account/refused.html", {"detail": detail}, status=status)


@never_cache
def sign_in(request: HttpRequest, provider_id: str, *, returning: bool = False) -> HttpResponse:
    if not settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"]:
        raise Http404
    view = OAuth2CallbackView if returning else OAuth2LoginView
    try:
        response: HttpResponse = view.adapter_view(Protocol(request, provider_id))(request)
    except RequestException:
        logger.exception("The identity provider cannot be reached.")
        return _refusal(request, "The identity provider does not answer. Try again later.", 502)
    return response
