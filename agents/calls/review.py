"""What people do with a call: approve, edit, reject, cancel or settle it."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents import access, audit, states
from agents.actors import USER, Actor
from agents.calls import locking, previews, requirements, reservations, results, routing
from agents.calls.digests import call_digest
from agents.calls.facts import Facts
from agents.errors import Conflict, Invalid, NotFound
from agents.gate import approvers, decision
from agents.gate.decision import Verdict
from agents.masking.arguments import MASK, unmasked
from agents.models import Call, Edit, Reservation, Role, Tool, Vote
from agents.readers.handles import hides_handle_text
from agents.runs import stores
from agents.runs.writers import outsiders_write_to
from agents.states import State
from agents.text import strings
from agents.tools import defaults, registry
from agents.tools.schemas import check_arguments
from agents.worker.wake import wake

# Which states each action applies to. The console's buttons and the checks below both read this.
ACTIONS = {
    "approve": {State.QUEUED},
    "reject": {State.QUEUED, State.HELD},
    "cancel": {State.QUEUED, State.APPROVED, State.HELD},
    "rerequest": {State.EXPIRED, State.CANCELLED, State.FAILED},
    "settle": {State.UNKNOWN},
}

QUEUE_ORDER = ("-flagged", "-risk", "due_at", "id")

CHANGED = "[changed by {}]"


class JudgedAgain(Conflict):
    """A vote did not count, because the gate denied the call or sent it back with a new question.

    That change is saved by the time this is raised. A caller's transaction must not undo it.
    """

    def __init__(self, call: Call) -> None:
        denied = call.state == State.DENIED
        why = call.reason if denied else f"{call.reason.partition('. ')[0]}. Look at it again."
        super().__init__(
            f"Your approval was not counted. {why}",
            code=call.rule if denied else "stale",
            state=call.state,
            version=call.version,
        )


def queue(actor: Actor) -> QuerySet[Call]:
    """Return the calls that wait for staff, or for this user: flagged, then by risk and time."""
    waiting = access.calls(actor).filter(state=State.QUEUED, due_at__gt=timezone.now())
    if actor.is_user:
        theirs = [approvers.USER, approvers.EITHER]
        waiting = waiting.filter(approver__in=theirs, run__user__disabled_at=None)
    else:
        waiting = waiting.exclude(approver=approvers.USER)
    return waiting.order_by(*QUEUE_ORDER)


def still_waiting(actor: Actor, call: Call) -> Call | None:
    """Return the call as it is now if it is in the actor's queue, even a new quarantine applied."""
    call, eligible = locking.current(call)
    return call if eligible and queue(actor).filter(id=call.id).exists() else None


def approve(
    *,
    actor: Actor,
    call: Call,
    version: int,
    arguments: dict[str, Any] | None = None,
    reason: str = "",
) -> Call:
    """Vote for `version`, or with `arguments` for a new version that holds them instead.

    The call stays queued if it needs more votes, or if the edit raises a new question.
    """
    with transaction.atomic():
        call = lock_for_vote(actor, call, "approve", version)
        facts = _dispatchable_facts(call)
        if not (obstacle := requirements.obstacle(facts) or _reassignment(actor, facts)):
            tool = facts.tool
            if arguments is None or _edit(actor, call, tool, unmasked(arguments, call.arguments)):
                _count_approval(actor, call, tool, reason)
            return call
        requirements.send_back(actor, facts, obstacle)
    raise JudgedAgain(call)


@transaction.atomic
def reject(
    *, actor: Actor, call: Call, version: int, reason: str = "", stop_asking: bool = False
) -> Call:
    """Reject the call. The model is shown `reason`, unless it could hold untrusted text.

    With `stop_asking`, a user also bars the call's recipients: see `rejections`.
    """
    call = lock_for_vote(actor, call, "reject", version)
    if stop_asking and not actor.is_user:
        raise Invalid("stop_asking: only a user's rejection can carry it.")
    _vote(actor, call, approves=False, reason=reason, stop_asking=stop_asking)
    call.reviewed_at = timezone.now()
    # Where outsiders write to the agent, its user's words are untrusted text.
    untrusted = actor.is_user and outsiders_write_to(call.run)
    shown = "" if untrusted or hides_handle_text(call) else reason
    told = f"{_who(actor.member_id).capitalize()} rejected the call, and it has not run. {shown}"
    states.move(actor, call, State.REJECTED, reason=told.strip())
    return call


@transaction.atomic
def cancel(*, actor: Actor, call: Call) -> Call:
    """Withdraw a call that has not been dispatched, even an approved one."""
    actor.require(Role.AGENT, Role.REVIEWER, Role.SECURITY)
    call = lock_for("cancel", call)
    # For a reviewer, cancelling has the effect of rejecting, so it needs the same seat.
    if not actor.has(Role.AGENT, Role.SECURITY):
        routing.require_seat(actor, call)
    states.move(actor, call, State.CANCELLED, reason="The call was cancelled. It has not run.")
    return call


@transaction.atomic
def settle(*, actor: Actor, call: Call, succeeded: bool, evidence: str) -> Call:
    """Record what a person found out, from the owning system, about an `unknown` call."""
    call = lock_for("settle", call)
    require_settler(actor, call)
    if not evidence.strip():
        raise Invalid("Say how you know what happened.")
    results.record_finding(actor, call, succeeded=succeeded, evidence=evidence)
    return call


def require_settler(actor: Actor, call: Call) -> None:
    """Check that the actor is security staff, or a reviewer who may decide this call."""
    actor.require(Role.REVIEWER, Role.SECURITY)
    if not actor.has(Role.SECURITY):
        routing.require_seat(actor, call)


def lock_for(action: str, call: Call) -> Call:
    call = locking.lock(call)
    if call.state not in ACTIONS[action]:
        raise states.wrong_state(call)
    if action == "rerequest" and call.erased_at:
        raise Conflict("The call's arguments have been erased.", code="erased")
    return call


def lock_for_vote(actor: Actor, call: Call, action: str, version: int) -> Call:
    actor.require(Role.REVIEWER, USER)
    call = lock_for(action, call)
    if actor.is_user:
        _require_say(actor, call, action)
    else:
        routing.require_seat(actor, call)
        reservations.require_free(actor, call)
    if call.version != version:
        raise Conflict(
            f"The call is now at version {call.version}. Look at it again.",
            code="stale",
            version=call.version,
        )
    return call


def _require_say(actor: Actor, call: Call, action: str) -> None:
    """Check a user's right to vote. If the label lets them approve, they can always reject."""
    if call.run.user_id != actor.id:
        raise NotFound("No such call.")
    if call.run.user.disabled_at:
        raise Conflict(decision.USER_DISABLED.reason, code=decision.USER_DISABLED.rule)
    label = registry.tool_named(call.tenant_id, call.tool).label
    if action != "reject" or label.approver == approvers.STAFF:
        routing.require_seat(actor, call)


def _reassignment(actor: Actor, facts: Facts) -> Verdict | None:
    """Work out anew who decides the call, and return a verdict if that is no longer the actor."""
    before = facts.call.approver
    requirements.assign(facts)
    lost = facts.call.approver != before and not routing.admits(actor, facts.call)
    return decision.APPROVER_CHANGED if lost else None


def _who(member_id: str | None) -> str:
    """Return what the model is told of a voter or an editor."""
    return "a reviewer" if member_id else "the user"


def _approved(actor: Actor, call: Call) -> str:
    """Return what the model is told of an approval."""
    voter = _who(actor.member_id)
    if not call.edited:
        return f"{voter.capitalize()} approved the call."
    edit = call.edits.order_by("version").last()  # none, if an edited call was requested again
    editor = _who(edit.member_id) if edit else "someone"
    approved = " and approved" if editor == voter else f", and {voter} approved"
    return (
        f"{editor.capitalize()} changed the arguments{approved} the call. "
        "Only `arguments` as shown run."
    )


def _dispatchable_facts(call: Call, tool: Tool | None = None) -> Facts:
    """Load the call's facts, and raise Conflict if a precondition of dispatch fails."""
    facts = Facts.for_dispatch(call, tool)
    if denial := facts.situation.stop:
        raise Conflict(f"The call cannot be approved. {denial.reason}", code=denial.rule)
    return facts


def _count_approval(actor: Actor, call: Call, tool: Tool, reason: str) -> None:
    # An earlier vote counts again once its voter is back in the group, and may then be enough.
    voted = requirements.standing_votes(call).filter(member_id=actor.member_id).exists()
    if not voted:
        _vote(actor, call, approves=True, reason=reason)
    if not requirements.have_votes(call, tool.label):
        if voted:
            raise Conflict("You have approved this version. It needs someone else.", code="voted")
        call.save(update_fields=["approvals_needed", "group", "approver"])
        return
    call.reviewed_at = timezone.now()
    states.move(
        actor,
        call,
        State.APPROVED,
        reason=_approved(actor, call),
        within=tool.label.approval_seconds,
        rules=call.review_rules,
        group=call.group_id,
        approvals=call.approvals_needed,
    )
    if call.executor != "harness":
        wake("agents.dispatch", call.id)


def _vote(
    actor: Actor, call: Call, *, approves: bool, reason: str, stop_asking: bool = False
) -> None:
    Reservation.objects.filter(call=call).delete()
    Vote.objects.create(
        tenant_id=call.tenant_id,
        call=call,
        version=call.version,
        digest=call.digest,
        member_id=actor.member_id,  # type: ignore[misc]  # the stubs miss an inherited null=True
        approves=approves,
        stop_asking=stop_asking,
        reason=reason,
    )
    digest = audit.keyed(call.digest)
    audit.record(
        actor, "call.voted", call.id, version=call.version, digest=digest, approves=approves
    )


def _edit(actor: Actor, call: Call, tool: Tool, arguments: dict[str, Any]) -> bool:
    """Make a new version with these arguments, and say whether the editor's vote may count for it.

    The vote does not count if the edit brings in a review rule that the editor was not shown.
    """
    given, added = arguments, call.defaults
    if added is not None:
        given = defaults.without(arguments, defaults.untouched(added, call.arguments, arguments))
        arguments, added = defaults.filled(tool.parameters, given)
    digest = call_digest(call.tool, arguments, call.own_content)
    if digest == call.digest:
        return True
    secrets = bool(tool.label.secret_arguments)
    if secrets and MASK in strings(arguments):
        raise Invalid("A masked value has moved, so its secret is unknown. Type it in again.")
    check_arguments(tool.parameters, given, quote=not secrets)
    before, call.defaults = call.arguments, added
    call.arguments, call.digest, call.edited = arguments, digest, True
    call.store_version = stores.version(call, tool.effective_label)  # the edit may name a new item
    previews.expect(call, tool.label.preview)
    facts = _dispatchable_facts(call, tool)
    verdict = requirements.obstacle(facts) or _reassignment(actor, facts)
    if verdict and verdict.decision == "deny":
        raise Invalid(f"The gate refuses the edited call. {verdict.reason}", code=verdict.rule)
    if call.as_written is not None:  # an edited value may quote a handle's text, so it is hidden
        changed = CHANGED.format(_who(actor.member_id))
        call.as_written["arguments"] = {
            name: value if arguments[name] == before.get(name) else changed
            for name, value in call.as_written["arguments"].items()
            if name in arguments
        }
    if verdict:
        requirements.requeue(actor, facts, verdict)
    else:
        requirements.drop_lapsed_limits(facts)
        call.version += 1
        call.save()
    Edit.objects.create(
        tenant_id=call.tenant_id,
        call=call,
        version=call.version,
        member_id=actor.member_id,  # type: ignore[misc]  # the stubs miss an inherited null=True
        before=before,
        after=arguments,
    )
    audit.record(actor, "call.edited", call.id, version=call.version, digest=audit.keyed(digest))
    return verdict is None
