"""Testing a connector, and asking a webhook's owner what became of a call."""

import json
from contextlib import suppress

from agents import audit, states
from agents.actors import Actor
from agents.calls import review
from agents.dispatch import smtp, webhook
from agents.dispatch.connectors import Kind, find_connector, options_of
from agents.dispatch.outcome import Outcome
from agents.errors import Conflict, NotFound
from agents.ids import new_id
from agents.models import Call, Connector, Role
from agents.states import State

_FINDINGS = {
    State.SUCCEEDED: "The webhook's owner says that the call took effect.",
    State.FAILED: "The webhook's owner says that the call did not take effect, and never will.",
    State.UNKNOWN: "The webhook's owner cannot tell yet.",
}


def try_connector(*, actor: Actor, connector: Connector) -> Outcome:
    """Log in to a mail server, or post a `connector.test` event to a webhook."""
    actor.require(Role.ADMIN)
    if connector.tenant_id != actor.tenant_id:
        raise NotFound("No such connector.")
    outcome = (smtp.probe if connector.kind == Kind.SMTP else webhook.probe)(connector)
    audit.record(actor, "connector.tested", connector.id, outcome=outcome.state)
    return outcome


def ask_owner(*, actor: Actor, call: Call) -> Outcome:
    """Ask the webhook's owner what became of a dispatched call. The call's state stays as it is.

    Anything but a clear answer about this very call is `unknown`. This waits for the network, so
    call it outside a transaction.
    """
    actor.require(Role.REVIEWER, Role.SECURITY)
    if call.tenant_id != actor.tenant_id:
        raise NotFound("No such call.")
    if call.executor != Kind.WEBHOOK or "idempotency_key" not in call.receipt:
        raise Conflict("Only a call that went to a webhook can be asked about.", code="cannot_ask")
    connector = find_connector(call.tenant_id, call.receipt["connector"], kind=Kind.WEBHOOK)
    if not (url := options_of(connector)["status_url"]):
        raise Conflict(f"The connector {connector.name} has no status_url.", code="cannot_ask")
    key = call.receipt["idempotency_key"]
    question = webhook.event("call.status", {"idempotency_key": key, "tool": call.tool})
    # A key of its own, or the receiver would take the question for a repeat of the call.
    reply = webhook.post(connector, question, key=new_id("msg"), url=url)
    finding = _finding(reply, key)
    audit.record(actor, "call.asked", call.id, connector=connector.id, finding=finding.state)
    return finding


def settle_by_asking(*, actor: Actor, call: Call) -> Call:
    """Settle an `unknown` call with its owner's answer. Without a clear one, it stays unknown."""
    review.require_settler(actor, call)
    if call.state != State.UNKNOWN:
        raise states.wrong_state(call)
    finding = ask_owner(actor=actor, call=call)
    if finding.state == State.UNKNOWN:
        raise Conflict(finding.summary, code="still_unknown")
    return review.settle(
        actor=actor, call=call, succeeded=finding.succeeded, evidence=finding.summary
    )


def _finding(reply: Outcome, key: str) -> Outcome:
    if not reply.succeeded:
        status = reply.receipt.get("http_status")
        why = f"It answered with status {status}." if status else reply.summary.partition(". ")[0]
        return Outcome(State.UNKNOWN, f"The status URL gave no answer. {why.rstrip('.')}.")
    with suppress(ValueError, RecursionError):
        match json.loads(reply.answer):
            case {"idempotency_key": echoed, "status": str(status)} if status in _FINDINGS:
                if echoed == key:
                    return Outcome(State(status), _FINDINGS[State(status)], reply.receipt)
    return Outcome(State.UNKNOWN, "The status URL's answer lacks this call's key or a status.")
