"""The lease: permission to execute a call, granted at most once."""

from django.db import transaction
from django.utils import timezone

from agents import audit, limits, states
from agents.actors import Actor
from agents.audiences import people_of
from agents.calls import locking, previews, requirements
from agents.calls.digests import content_digests
from agents.calls.facts import Facts
from agents.errors import Conflict, Invalid
from agents.gate import decision
from agents.gate.context import CLEAN, TAINTED, from_call, trusts_output
from agents.gate.decision import Verdict, deny
from agents.gate.label import Label
from agents.models import Call, Role
from agents.models.calls import PREVIEW
from agents.readers.handles import hides_handle_text
from agents.runs import context, stores, unreported
from agents.runs.context import Cause
from agents.states import State
from agents.tools import registry

ALREADY_RAN = deny("already_ran", "The call that this one repeats took effect after all.")
EXECUTOR_CHANGED = deny("executor_changed", "The tool is now executed another way. Call it again.")


@transaction.atomic
def claim(
    *, actor: Actor, call: Call, content: dict[str, str] | None = None
) -> tuple[Call, Label | None]:
    """Check an approved call again and mark it dispatched. Commit before starting the effect.

    Returns the call and, only if this caller got the lease, the label it was granted under.
    In `content`, a harness passes the present digests of any content that the call carries.
    """
    call = lock_as_executor(actor, call)
    by_worker = call.executor != "harness"
    if call.state != State.APPROVED or call.run.tenant.erasing:  # it may hold the erased text
        return call, None
    if call.own_content and content is None and not by_worker:
        raise Invalid("The call carries content. Send `content_digests` for it as it is now.")

    facts = Facts.for_dispatch(call, leasing=True)
    if denial := facts.situation.stop:
        if not denial.transient:
            call.refresh_from_db()  # the check has held the call, if it paused the run
            if call.state == State.APPROVED:
                requirements.send_back(actor, facts, denial)
        return call, None
    if obstacle := _obstacle(facts, None if by_worker else content):
        requirements.send_back(actor, facts, obstacle)
        return call, None

    detail = facts.totals.for_audit(call)
    begin(actor, facts)
    facts.totals.save()
    states.move(
        actor,
        call,
        State.DISPATCHED,
        reason=call.reason,
        within=facts.label.timeout_seconds,
        label_version=facts.tool.label_version,
        **detail,
    )
    return call, facts.label


@transaction.atomic
def show_preview(*, actor: Actor, call: Call, version: int, outcome: str, text: str = "") -> Call:
    """Record what a waiting call's preview gave: `shown` with its text, `absent` or `failed`.

    Text makes a new version, so that no vote counts that was cast without it. A call keeps its
    first preview, and ignores one that was run for another version.
    """
    call = lock_as_executor(actor, call)
    if call.state not in (State.QUEUED, State.APPROVED) or call.version != version:
        return call
    if not call.preview or call.erased_at:
        raise Conflict("The call takes no preview.", code="no_preview")
    facts = Facts.load(call, registry.tool_named(call.tenant_id, call.tool))
    if outcome == "failed":
        requirements.send_back(actor, facts, previews.FAILED)
    elif len(text) > limits.PREVIEW_CHARS:
        requirements.send_back(actor, facts, previews.TOO_LARGE)
    elif "output" not in call.preview:
        _add_preview(actor, facts, text if outcome == "shown" else None)
    return call


def _add_preview(actor: Actor, facts: Facts, text: str | None) -> None:
    call = facts.call
    previews.add(call, text)
    if text is not None:  # otherwise there is nothing to see or to lose, and any approval stands
        stores.inherit_lineage(call, facts.label)
        if call.state == State.APPROVED:
            requirements.requeue(actor, facts, decision.PREVIEW_UNSEEN)
        else:
            call.version += 1
    call.save()
    audit.record(actor, "call.previewed", call.id, version=call.version)


def lock_as_executor(actor: Actor, call: Call) -> Call:
    """Lock the call, if the actor is its executor: the harness or the worker, never both."""
    if actor.kind != "system":
        actor.require(Role.AGENT)
    if (actor.kind == "system") == (call.executor == "harness"):
        raise Conflict(f"This call's executor is {call.executor}.", code="other_executor")
    return locking.lock(call)


def begin(actor: Actor, facts: Facts) -> None:
    """Charge a call that is being leased, and pass context to and from its run and stores.

    The run is tainted now, because the output or its error text may reach the model unreported.
    """
    call, label = facts.call, facts.label
    call.dispatched_at = timezone.now()
    facts.totals.charge(call)
    by_label = from_call(label, CLEAN, people_of(call.run))
    context.propagate(actor, call.run, by_label, why=(Cause.SOURCE_CALL, call.id))
    if hides_handle_text(call) and call.executor == "harness":  # it gets the text with the lease
        context.propagate(actor, call.run, TAINTED, why=(Cause.HANDLE, call.id))
    gained = by_label.join(stores.read(actor, call, label))
    call.output_trusted = trusts_output(call.context, gained)
    call.may_narrow = unreported.may_narrow(call, label)
    stores.write(call, label, starting=True)


def _obstacle(facts: Facts, content: dict[str, str] | None) -> Verdict | None:
    """Return why the approval no longer covers the call, if it does not."""
    call, tool = facts.call, facts.tool
    if _repeats_a_success(call):
        return ALREADY_RAN
    own = dict(content or {})
    if obstacle := previews.obstacle(facts, own.pop(PREVIEW, None) if call.preview else None):
        return obstacle
    if content is not None and own != content_digests(call.written["content"]):
        return previews.CHANGED
    if tool.label.executor != call.executor:
        return EXECUTOR_CHANGED
    if obstacle := requirements.obstacle(facts):
        return obstacle
    if not call.review_rules:
        return None
    requirements.assign(facts)
    return None if requirements.have_votes(call, tool.label) else decision.APPROVALS_MISSING


def _repeats_a_success(call: Call) -> bool:
    """Return whether the call re-requests one that was taken for failed, but then succeeded."""
    earlier = call.previous
    while earlier and earlier.state != State.SUCCEEDED:
        earlier = earlier.previous
    return earlier is not None
