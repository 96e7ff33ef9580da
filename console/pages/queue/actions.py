"""The buttons on a call's card. Each calls a service, which checks the permission itself."""

import re
from typing import Any

from django.http import HttpResponse

from agents.actors import Actor
from agents.calls import grants, groups, proposal, requirements, reservations, review, routing
from agents.dispatch.status_check import settle_by_asking
from agents.errors import Invalid
from agents.models import Call, Role
from agents.states import State
from console.pages.common.base import PageRequest, done
from console.pages.common.fields import posted_reason
from console.pages.people.groups import chosen_group
from console.pages.plans.grants import ticked
from console.pages.queue.filters import Filters

_ROLES = {"cancel": (Role.REVIEWER, Role.SECURITY), "settle": (Role.REVIEWER, Role.SECURITY)}


def offered(actor: Actor, call: Call) -> set[str]:
    """Return the actions that this person could take on the call now."""
    found = {
        action
        for action, states in review.ACTIONS.items()
        if call.state in states and actor.has(*_ROLES.get(action, [Role.REVIEWER]))
    } - ({"rerequest"} if call.erased_at else set())
    verdicts = {"approve", "reject"}
    if not routing.admits(actor, call):
        return found & {"cancel", "settle"} if actor.has(Role.SECURITY) else set()
    if "approve" not in found:
        return found
    held = reservations.reservation_of(call)
    if held and held.member_id != actor.id:
        return found - verdicts | {"take_over"}
    return found | {"reserve"}


def act(request: PageRequest, call: Call, filters: Filters) -> HttpResponse:
    actor, here = request.actor, filters.url(call.id)
    match request.POST.get("action"):
        case "approve":
            return approve(request, call, filters)
        case "reject":
            reason = posted_reason(request, "reason")
            review.reject(actor=actor, call=call, version=seen_version(request), reason=reason)
            return _advance(request, call, filters, f"Rejected {call.tool}. It will not run.")
        case "reserve" | "take_over" as action:
            reservations.reserve(actor=actor, call=call, take_over=action == "take_over")
            return done(request, "Reserved. Other reviewers see that you have this call.", here)
        case "unreserve":
            reservations.unreserve(actor=actor, call=call)
            return done(request, "You no longer have this call.", here)
        case "reroute":
            group = chosen_group(actor, request.POST.get("group", ""))
            groups.reroute(actor=actor, call=call, group=group)
            return done(request, f"Handed to {group.name if group else 'all reviewers'}.", here)
        case "cancel":
            review.cancel(actor=actor, call=call)
            return done(request, "Cancelled. The call will not run.", here)
        case "rerequest":
            again = proposal.rerequest(actor=actor, call=call)
            return done(
                request, "Queued again, as this new call.", Filters(request, {}).url(again.id)
            )
        case "settle":
            if (outcome := request.POST.get("outcome")) not in (State.SUCCEEDED, State.FAILED):
                raise Invalid("Say whether the call took effect.")
            evidence = posted_reason(request, "evidence")
            succeeded = outcome == State.SUCCEEDED
            review.settle(actor=actor, call=call, succeeded=succeeded, evidence=evidence)
            return done(request, "Settled.", here)
        case "ask":
            settle_by_asking(actor=actor, call=call)
            return done(request, "Settled with the receiving system's answer.", here)
    raise Invalid("The form named no action. Use one of its buttons.")


def approve(
    request: PageRequest, call: Call, filters: Filters, arguments: dict[str, Any] | None = None
) -> HttpResponse:
    version = seen_version(request)
    terms = ticked(request.POST, call, version)
    after = grants.approve(
        actor=request.actor, call=call, version=version, arguments=arguments, terms=terms
    )
    if after.state == State.QUEUED and not requirements.standing_votes(after).exists():
        message = "Your changes are saved, but not yet approved: they need review for a new reason."
        return done(request, message, filters.url(call.id))
    what = call.tool + " with your changes" * (after.version != version)
    runner = "the agent" if call.executor == "harness" else "the worker"
    waits_for = "another reviewer" if after.state == State.QUEUED else runner
    granted = " Your grant is listed under Tools, where you can revoke it." * bool(terms)
    message = f"Approved {what}. It now waits for {waits_for}.{granted}"
    return _advance(request, call, filters, message)


def seen_version(request: PageRequest) -> int:
    return whole_number(request.POST.get("version", ""))


def whole_number(text: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text):
        raise Invalid("The form does not say which version you saw. Reload the page.")
    return int(text)


def _advance(request: PageRequest, call: Call, filters: Filters, message: str) -> HttpResponse:
    """Go to the next call to decide. `call` is not yet refreshed, so it keeps its list position."""
    following = filters.next_to_decide(call) if filters.state == call.state else None
    return done(
        request, message + " This is the next call." * bool(following), filters.url(following)
    )
