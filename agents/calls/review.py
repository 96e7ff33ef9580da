"""What people do with a call."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents import access, audit
from agents.calls import reservations, routing, states
from agents.calls.judging import call_digest, judge
from agents.calls.masking import MASK, unmasked
from agents.calls.states import State
from agents.errors import Conflict, Invalid
from agents.identity.actors import Actor
from agents.models import Call, Edit, Reservation, Role, Tool, Vote
from agents.readers.handles import is_sealed
from agents.runs import standing
from agents.runs.standing import Reliance
from agents.text import strings
from agents.tools import registry
from agents.tools.definitions import check_arguments
from agents.wake import wake

# Which states each action applies to. The console's buttons and the checks below both read this.
ACTIONS = {
    "approve": {State.QUEUED},
    "reject": {State.QUEUED, State.HELD},
    "cancel": {State.QUEUED, State.APPROVED, State.HELD},
    "rerequest": {State.EXPIRED, State.CANCELLED, State.FAILED},
    "settle": {State.UNKNOWN},
}

QUEUE_ORDER = ("-flagged", "-risk", "due_at", "id")

APPROVED = "A reviewer approved the call."
EDITED = "A reviewer changed the arguments and approved the call. Only `arguments` as shown run."
CHANGED = "[changed by a reviewer]"


def queue(actor: Actor) -> QuerySet[Call]:
    """The calls that wait for a verdict: flagged ones first, then by risk and by deadline."""
    waiting = access.calls(actor).filter(state=State.QUEUED, due_at__gt=timezone.now())
    return waiting.order_by(*QUEUE_ORDER)


def approvals(call: Call) -> QuerySet[Vote]:
    """The votes that count: for this very version, by people who are still its reviewers."""
    votes = call.votes.filter(version=call.version, digest=call.digest, approves=True)
    if call.group_id:
        votes = votes.filter(member__seats__group=call.group_id)
    return votes.filter(member__roles__contains=Role.REVIEWER.value)


@transaction.atomic
def approve(
    *,
    actor: Actor,
    call: Call,
    version: int,
    arguments: dict[str, Any] | None = None,
    reason: str = "",
) -> Call:
    """Vote for `version`, or with `arguments` for a new version that holds them instead."""
    call = _for_verdict(actor, call, "approve", version)
    tool = registry.tool_named(call.tenant_id, call.tool)
    if bar := standing.bar_to_dispatch(call.run, Reliance.of(call, tool)):
        raise Conflict(f"The call cannot be approved. {bar.reason}", code=bar.rule)
    if arguments is not None:
        _edit(actor, call, tool, unmasked(arguments, call.arguments))
    if approvals(call).filter(member_id=actor.id).exists():
        raise Conflict("You have approved this version. It needs someone else.", code="voted")
    _vote(actor, call, approves=True, reason=reason)
    if approvals(call).count() >= call.approvals_needed:
        call.reviewed_at = timezone.now()
        states.move(
            actor,
            call,
            State.APPROVED,
            reason=EDITED if call.edited else APPROVED,
            within=tool.label.approval_seconds,
        )
        if call.executor != "harness":
            wake("agents.dispatch", call.id)
    return call


@transaction.atomic
def reject(*, actor: Actor, call: Call, version: int, reason: str = "") -> Call:
    """One rejection decides. The model is shown `reason`, unless that could quote sealed text."""
    call = _for_verdict(actor, call, "reject", version)
    _vote(actor, call, approves=False, reason=reason)
    call.reviewed_at = timezone.now()
    told = f"A reviewer rejected the call, and it has not run. {'' if is_sealed(call) else reason}"
    states.move(actor, call, State.REJECTED, reason=told.strip())
    return call


@transaction.atomic
def cancel(*, actor: Actor, call: Call) -> Call:
    """Withdraw a call that has not been dispatched, even an approved one."""
    actor.require(Role.AGENT, Role.REVIEWER, Role.SECURITY)
    call = lock_for("cancel", call)
    if not actor.has(Role.AGENT, Role.SECURITY):  # or it would be a rejection by another name
        routing.require_seat(actor, call)
    states.move(actor, call, State.CANCELLED, reason="The call was cancelled. It has not run.")
    return call


@transaction.atomic
def settle(*, actor: Actor, call: Call, succeeded: bool, evidence: str) -> Call:
    """Record what a person found out, from the owning system, about an `unknown` call."""
    actor.require(Role.REVIEWER, Role.SECURITY)
    if not evidence.strip():
        raise Invalid("Say how you know what happened.")
    call = lock_for("settle", call)
    call.receipt = {**call.receipt, "settled_by": actor.name, "evidence": evidence}
    found = "took effect" if succeeded else "did not take effect"
    state = State.SUCCEEDED if succeeded else State.FAILED
    states.move(actor, call, state, reason=f"A person found that the call {found}.", settled=True)
    return call


def lock_for(action: str, call: Call) -> Call:
    call = states.lock(call)
    if call.state not in ACTIONS[action]:
        raise states.wrong_state(call)
    if action == "rerequest" and call.erased_at:
        raise Conflict("The call's arguments have been erased.", code="erased")
    return call


def _for_verdict(actor: Actor, call: Call, action: str, version: int) -> Call:
    actor.require(Role.REVIEWER)
    call = lock_for(action, call)
    routing.require_seat(actor, call)
    reservations.require_free(actor, call)
    if call.version != version:
        raise Conflict(
            f"The call is now at version {call.version}. Look at it again.",
            code="stale",
            version=call.version,
        )
    return call


def _vote(actor: Actor, call: Call, *, approves: bool, reason: str) -> None:
    Reservation.objects.filter(call=call).delete()
    Vote.objects.create(
        tenant_id=call.tenant_id,
        call=call,
        version=call.version,
        digest=call.digest,
        member_id=actor.id,
        approves=approves,
        reason=reason,
    )
    digest = audit.keyed(call.digest)
    audit.record(
        actor, "call.voted", call.id, version=call.version, digest=digest, approves=approves
    )


def _edit(actor: Actor, call: Call, tool: Tool, arguments: dict[str, Any]) -> None:
    digest = call_digest(call.tool, arguments, call.content)
    if digest == call.digest:
        return
    secrets = bool(tool.label.secret_arguments)
    if secrets and MASK in strings(arguments):
        raise Invalid("A masked value has moved, so its secret is unknown. Type it in again.")
    check_arguments(tool.parameters, arguments, quote=not secrets)
    before = call.arguments
    call.arguments, call.digest, call.edited = arguments, digest, True
    verdict = judge(call, tool.effective_label)
    if verdict.decision == "deny":
        raise Invalid(f"The gate refuses the edited call. {verdict.reason}", code=verdict.rule)
    if call.as_written is not None:  # a new value may be made of the text, so a clean run gets none
        call.as_written["arguments"] = {
            name: value if arguments[name] == before.get(name) else CHANGED
            for name, value in call.as_written["arguments"].items()
            if name in arguments
        }
    call.version += 1
    call.save()
    Edit.objects.create(
        tenant_id=call.tenant_id,
        call=call,
        version=call.version,
        member_id=actor.id,
        before=before,
        after=arguments,
    )
    audit.record(actor, "call.edited", call.id, version=call.version, digest=audit.keyed(digest))
