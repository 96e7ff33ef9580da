"""The page on which a user who approved by link sees their grants, and takes them back.

The call's link is spent by then, so this page has a token of its own. That names one user's
conversation, and can only end grants.
"""

from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from agents import access, limits
from agents.actors import Actor
from agents.calls import grants
from agents.errors import NotFound
from agents.models import Call
from console.pages.common.base import FORM
from console.pages.link.rendering import render, told
from console.pages.plans.grants import described

_SALT = "pratique.grants"


def token_for(call: Call) -> str:
    return signing.dumps([call.tenant_id, call.run.user_id, call.conversation], salt=_SALT)


@csrf_exempt
@require_http_methods(list(FORM))
def own_grants(request: HttpRequest) -> HttpResponse:
    token = request.GET.get("token", "")
    try:
        tenant, id, conversation = signing.loads(token, salt=_SALT, max_age=limits.GRANT_SECONDS)
        user = Actor.of_user(tenant, id, through="a link")
        own = grants.visible(user).filter(run__conversation=conversation)
        if revoked := request.POST.get("revoke"):
            grants.revoke(actor=user, id=access.one(own, revoked).id)
    except (signing.BadSignature, NotFound):
        return told("dead_link", status=404)
    rows = described(tenant, grants.unspent(own).order_by("id"))
    return render("grants", {"rows": rows, "token": token, "revoked": bool(revoked)}, 200)
