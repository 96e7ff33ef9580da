"""Signing in, joining by invitation, and finding one's tenant."""

from functools import partial
from typing import Any

from allauth.account import views as allauth
from allauth.account.adapter import DefaultAccountAdapter
from allauth.mfa.base.views import IndexView
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import UserCreationForm
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import include, path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from django.views.generic import RedirectView

from agents.errors import Forbidden, Problem
from agents.identity import suspension
from agents.identity.directory import is_managed
from agents.identity.members import accept_invitation, invited_member
from agents.models import Member, Person
from console import logins
from console.pages.common.base import FORM, View, memberships_of, problem_page
from console.signin import oidc

_SHOWN_BY_THE_PAGE = ("account/messages/logged_in.txt", "mfa/messages/recovery_codes_generated.txt")


class Adapter(DefaultAccountAdapter):  # type: ignore[misc]  # allauth has no stubs
    error_messages = DefaultAccountAdapter.error_messages | {
        "enter_current_password": "That is not your current password."
    }

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("mfa_index")

    def get_login_stages(self) -> list[str]:
        ours = {"allauth.mfa.stages.AuthenticateStage": "console.signin.factors.CodePrompt"}
        return [ours.get(stage, stage) for stage in super().get_login_stages()]

    def pre_login(self, request: HttpRequest, user: Person, **options: Any) -> Any:
        """Refuse a login that is suspended in all its tenants, by password or passkey alike."""
        members = user.memberships.select_related("tenant").order_by("tenant__slug")
        if members and all(member.suspended_by for member in members):
            refusal = Forbidden(suspension.explain("login", members[0].tenant.slug))
            return problem_page(request, refusal)
        return super().pre_login(request, user, **options)

    def set_password(self, user: Person, password: str) -> None:
        logins.change_password(person=user, password=password)

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def is_safe_url(self, url: str) -> bool:
        try:
            return bool(super().is_safe_url(url))
        except ValueError:  # allauth lets a malformed `next` raise
            return False

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        if not any(each in args for each in _SHOWN_BY_THE_PAGE):
            super().add_message(*args, **kwargs)

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: str) -> str:
        """Count by username alone. allauth adds the Host header, whose port a guesser can vary."""
        return logins.attempts_key(credentials.get("username", ""))


class JoinForm(UserCreationForm[Person]):
    class Meta:
        model = Person
        fields = ("username",)
        help_texts = {"username": "Letters, digits and @ . + - _"}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["password1"].help_text = "At least 12 characters, and not a common password."
        self.fields["password2"].help_text = ""


@never_cache
@login_required
def home(request: HttpRequest) -> HttpResponse:
    if members := memberships_of(request):
        return redirect("queue", members[0].tenant.slug)
    return render(request, "account/no_tenant.html")


@never_cache
@require_http_methods(list(FORM))
def join(request: HttpRequest, token: str) -> HttpResponse:
    """Accept an invitation. A GET changes nothing, so a chat's link preview cannot use it up."""
    posted = request.method == "POST"
    form = JoinForm(request.POST if posted else None)
    try:
        member = invited_member(token)
        if posted and (joined := _accept(request, token, form)):
            slug = joined.tenant.slug
            messages.success(request, f"You have joined {slug}.")
            return HttpResponseRedirect(reverse("queue", args=[slug]), status=303)
    except Problem as problem:
        return problem_page(request, problem)
    return render(request, "account/join.html", {"member": member, "form": form})


def _accept(request: HttpRequest, token: str, form: JoinForm) -> Member | None:
    if isinstance(request.user, Person):
        if is_managed(request.user):
            raise Forbidden("Your roles come from your groups at the identity provider.")
        return accept_invitation(token=token, person=request.user)
    if not form.is_valid():
        return None
    try:
        with transaction.atomic():
            member = accept_invitation(token=token, person=form.save())
    except IntegrityError:
        form.add_error("username", "Someone has just taken that username.")
        return None
    login(request, member.person)
    return member


def _local_only(view: View) -> View:
    """Refuse single sign-on users: a password would let them in after the provider bars them."""

    @never_cache
    def guarded(request: HttpRequest) -> HttpResponse:
        if isinstance(request.user, Person) and is_managed(request.user):
            elsewhere = Forbidden("Your identity provider keeps your password and second factor.")
            return problem_page(request, elsewhere)
        return view(request)

    return guarded


class Security(IndexView):  # type: ignore[misc]  # allauth has no stubs
    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return {**super().get_context_data(**kwargs), "required": settings.SECOND_FACTOR_REQUIRED}


_SSO = {"provider_id": "sso"}

# Not allauth's whole URL list: there is no sign-up, and no mail to reset a password by.
urlpatterns = [
    path("", home, name="home"),
    path("join/<token>", join, name="join"),
    path("accounts/login/", allauth.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
    path("accounts/reauthenticate/", allauth.reauthenticate, name="account_reauthenticate"),
    path(
        "accounts/password/change/",
        _local_only(allauth.password_change),
        name="account_change_password",
    ),
    # The next two shadow allauth's own: one page lists every factor.
    path("accounts/security/", _local_only(Security.as_view())),
    path("accounts/security/webauthn/", RedirectView.as_view(pattern_name="mfa_index")),
    path("accounts/security/", include("allauth.mfa.urls")),
    path("accounts/sso/login/", oidc.sign_in, _SSO, name="openid_connect_login"),
    path(
        "accounts/sso/callback/",
        partial(oidc.sign_in, returning=True),
        _SSO,
        name="openid_connect_callback",
    ),
]
