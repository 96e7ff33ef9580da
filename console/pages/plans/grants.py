"""Grants in pages: the offer in an approval's form, and the list from which staff revoke them."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from django.core import signing
from django.http import HttpResponse, QueryDict
from django.urls import path

from agents import access
from agents.actors import Actor
from agents.calls import grants
from agents.calls.grants import Terms
from agents.errors import Conflict
from agents.models import Call, Member, Plan, Tool
from agents.plans import wording
from agents.tools import registry
from console.pages.common.base import POST, PageRequest, done, page, show
from console.pages.common.paging import paginate
from memory.evidence.for_users import Evidence
from memory.evidence.offers import offer
from memory.evidence.values import values_of


def offered(
    actor: Actor, call: Call, tool: Tool, evidence: Evidence | None = None
) -> dict[str, Any]:
    """Return the context of plans/_offer.html. The terms are signed, to grant what was shown."""
    if not (found := offer(actor, call, tool, evidence)):
        return {}
    return {
        "offer": found,
        "offer_signed": _signer(call, call.version).sign_object(asdict(found.terms)),
        "offer_calls": [values_of(each.arguments, tool.label) for each in found.settles],
    }


def ticked(posted: QueryDict, call: Call, version: int) -> Terms | None:
    """Return the terms that the approver accepted with this version of the call, if any."""
    if not (signed := posted.get("grant")):
        return None
    try:
        return Terms(**_signer(call, version).unsign_object(signed))
    except signing.BadSignature:
        raise Conflict("Nothing was approved. Look at the call again.", code="stale") from None


def described(tenant_id: str, rows: Iterable[Plan]) -> list[dict[str, Any]]:
    rows = list(rows)
    tools = registry.look_up(tenant_id, (each.tool for each in rows))
    return [
        {
            "grant": each,
            "words": wording.of_grant(each, tools[each.tool].label),
            "left": each.uses - each.used,
            "live": grants.is_live(each, tools[each.tool]),
        }
        for each in rows
    ]


@page()
def listing(request: PageRequest) -> HttpResponse:
    paged = paginate(request, grants.unspent(grants.visible(request.actor)))
    members = access.in_tenant(Member, request.actor).in_bulk({g.grantor for g in paged.rows})
    rows = described(request.tenant.id, paged.rows)
    rows = [{**row, "member": members.get(row["grant"].grantor)} for row in rows]
    return show(request, "plans/grants.html", {"paged": paged, "rows": rows})


@page(methods=POST)
def revoke(request: PageRequest, id: str) -> HttpResponse:
    grants.revoke(actor=request.actor, id=id)
    return done(request, "Revoked. The grant lets nothing more through.", "grants")


def _signer(call: Call, version: int) -> signing.Signer:
    return signing.Signer(salt=f"pratique.grant.{call.id}.{version}")


urlpatterns = [
    path("", listing, name="grants"),
    path("<id>/revoke", revoke, name="grant-revoke"),
]
