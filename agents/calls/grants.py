"""Grants: an approver allows "this call and the like", for the rest of its conversation.

A grant is a `Plan` with a grantor. It stands in for the review that taint asks for, and for nothing
else. `using.in_force` says how long it holds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from agents import access, audit, limits
from agents.actors import Actor
from agents.calls import requirements, review
from agents.calls.facts import Facts
from agents.errors import Conflict, Invalid, TooLarge
from agents.gate import decision
from agents.gate.arguments import secret_names
from agents.gate.plan import Rules, check_rules
from agents.models import Call, Plan, Role, Tool
from agents.plans import using
from agents.plans.declaring import plan_denial
from agents.runs import context
from agents.tools import registry

OPEN = {"any": True}
_GRANTABLE = {
    each.rule for each in (decision.TAINTED_HIGH_RISK, decision.UNKNOWN_URL, decision.REREQUESTED)
}


class GrantError(Invalid):
    code = "invalid_grant"


@dataclass(frozen=True)
class Terms:
    arguments: Rules
    uses: int = limits.GRANT_USES
    seconds: int = limits.GRANT_SECONDS
    settles: Sequence[Mapping[str, Any]] = ()  # the `id` and `version` of each waiting call shown


def approve(*, actor: Actor, call: Call, terms: Terms | None, **vote: Any) -> Call:
    """Approve as `review.approve` does. With `terms`, also make a grant and settle its calls.

    If any part is refused, nothing is approved.
    """
    with transaction.atomic():
        try:
            call = review.approve(actor=actor, call=call, **vote)
        except review.JudgedAgain as error:  # raised below, so that its change is kept
            refusal = error
        else:
            if terms:
                _grant(actor, call, terms)
            return call
    raise refusal


def draft(actor: Actor, call: Call, tool: Tool, terms: Terms) -> Plan:
    """Return an unsaved grant, or raise why the actor cannot make it along with this call."""
    label, rules = tool.effective_label, terms.arguments
    check_rules(rules)
    if denial := plan_denial(tool, rules):
        raise GrantError(denial.reason, code=denial.rule)
    if label.when_tainted != "review":
        raise GrantError("The tool's label allows only calls that were planned before the reading.")
    for name, rule in rules.items():
        # Whether a condition fits would tell the approver something of the secret.
        if name in secret_names(label) and rule != OPEN:
            raise GrantError(f"{name} is secret, so a grant can only leave it open.")
    grant = Plan(
        tenant_id=call.tenant_id,
        run=call.run,
        lock=call.run.lock,
        grantor=actor.id,
        tool=tool.name,
        label_version=tool.label_version,
        definition_digest=tool.definition_digest,
        arguments=rules,
        uses=terms.uses,
        expires_at=timezone.now() + timedelta(seconds=terms.seconds),
    )
    if not covers(grant, call, tool):
        raise GrantError(
            "The grant would not allow this call. Its arguments must fit, it must wait only "
            "because of untrusted text, and such calls must be yours to approve."
        )
    return grant


def covers(grant: Plan, call: Call, tool: Tool) -> bool:
    """Return whether the grant answers all that a waiting call's approver is asked."""
    same = (call.tool, call.conversation) == (grant.tool, grant.run.conversation)
    if not (same and set(call.review_rules) <= _GRANTABLE):
        return False
    facts = Facts.load(call, tool)
    allowed = facts.judge([grant]).rule == decision.GRANTED.rule
    return allowed and using.in_force(grant, tool, call.run) and not requirements.obstacle(facts)


def visible(actor: Actor) -> QuerySet[Plan]:
    """Return the grants that the actor may see and revoke.

    A user's grant repeats their call's arguments, so of staff only security reaches it.
    """
    rows = access.in_tenant(Plan, actor).filter(grantor__gt="")
    rows = rows.select_related("run__agent", "run__user")
    if actor.has(Role.SECURITY):
        return rows
    if actor.has(Role.ADMIN):
        return rows.exclude(grantor=F("run__user"))
    return rows.filter(grantor=actor.id)


def unspent(grants: QuerySet[Plan]) -> QuerySet[Plan]:
    return grants.filter(revoked_at=None, expires_at__gt=timezone.now(), used__lt=F("uses"))


def is_live(grant: Plan, tool: Tool) -> bool:
    return grant.used < grant.uses and using.in_force(grant, tool, grant.run)


@transaction.atomic
def revoke(*, actor: Actor, id: str) -> None:
    """End a grant at once. A call that it allowed, if not yet sent, goes to review."""
    context.lock(access.one(visible(actor), id).run)
    if Plan.objects.filter(id=id, revoked_at=None).update(revoked_at=timezone.now()):
        audit.record(actor, "grant.revoked", id)


def _grant(actor: Actor, call: Call, terms: Terms) -> None:
    tool = registry.tool_named(call.tenant_id, call.tool)
    grant = draft(actor, call, tool, terms)
    if call.state != Call.State.APPROVED:
        raise GrantError("The call needs another approval, so it takes no grant.")
    if len(terms.settles) > terms.uses:
        raise GrantError("settles: each call spends a use, and the grant has too few.")
    others = unspent(Plan.objects.filter(lock=grant.lock, grantor__gt=""))
    if others.count() >= limits.LIVE_GRANTS:
        raise TooLarge(f"A conversation has at most {limits.LIVE_GRANTS} grants. Revoke some.")
    grant.used = len(terms.settles)
    grant.save(force_insert=True)
    settles = [each["id"] for each in terms.settles]
    detail = {"tool": tool.name, "uses": terms.uses, "seconds": terms.seconds, "settles": settles}
    audit.record(actor, "grant.made", grant.id, call=call.id, **detail)
    for shown in terms.settles:  # they share the call's lock, or are refused before they are locked
        other = access.one(access.calls(actor), shown["id"])
        if not covers(grant, other, tool):
            raise GrantError(f"settles: the grant does not cover {other.id}.")
        try:
            review.approve(actor=actor, call=other, version=shown["version"])
        except Conflict as error:
            why = f"Nothing was approved, as another call that you were shown has changed. {error}"
            raise Conflict(why, code="stale", call=other.id) from None
    Call.objects.filter(id__in=settles).update(plan=grant)
