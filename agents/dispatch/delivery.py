"""Executing one approved call: claim, commit, send once, record."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from django.db import InterfaceError, OperationalError, connection, transaction

from agents.actors import Actor
from agents.calls import lease, results
from agents.dispatch import smtp, webhook
from agents.dispatch.connectors import Kind, find_connector
from agents.dispatch.outcome import Outcome
from agents.errors import Problem
from agents.gate.label import Label
from agents.mail.message import Mail
from agents.models import Call
from agents.runs.sources import Item
from agents.states import State

logger = logging.getLogger(__name__)

Send = Callable[[], Outcome]

_PAUSES = (0.5, 1, 2, 4, 8, 16, 32)  # seconds between tries to record, enough for a restart
_CRASHED = Outcome(State.UNKNOWN, "The worker failed while sending. The call may have run.")
_connections = threading.BoundedSemaphore(4)


def deliver(call_id: str) -> None:
    """Send an approved call. Repeats are safe: only the caller who gets the lease sends."""
    with _database():
        leased = _lease(call_id)
    if leased is None:
        return
    call, send = leased
    try:
        outcome = send()
    except Problem as problem:  # raised only before connecting
        outcome = _not_sent(problem)
    except Exception:
        logger.exception("Sending %s failed", call.id)
        outcome = _CRASHED
    if not outcome.succeeded:
        logger.warning("%s is %s: %s", call.id, outcome.state, outcome.summary)
    # The send is never retried, but recording its outcome is.
    for pause in _PAUSES:
        with suppress(OperationalError, InterfaceError):
            _record(call, outcome)
            return
        time.sleep(pause)
    _record(call, outcome)


@contextmanager
def _database() -> Iterator[None]:
    """Use one of a few database connections and close it, so that no slow send holds one."""
    with _connections:
        try:
            yield
        finally:
            if not connection.in_atomic_block:
                connection.close()


@transaction.atomic(durable=True)  # `dispatched` must be committed, not merely a savepoint
def _lease(call_id: str) -> tuple[Call, Send] | None:
    waiting = Call.objects.filter(id=call_id, state=State.APPROVED).exclude(executor="harness")
    if not (call := waiting.select_related("run").first()):
        return None
    call, label = lease.claim(actor=Actor.system(call.tenant_id), call=call)
    if label is None:
        return None
    call.receipt = {**call.receipt, "connector": label.connector}
    try:
        send = _prepare(call, label)
    except Problem as problem:
        send = partial(_not_sent, problem)
    call.save(update_fields=["receipt"])
    return call, send


def _prepare(call: Call, label: Label) -> Send:
    """Return the send. Its message id goes in the receipt first, as the worker may die sending."""
    connector = find_connector(call.tenant_id, label.connector, kind=call.executor)
    within = label.timeout_seconds
    if connector.kind == Kind.SMTP:
        mail = Mail.parse(call.arguments)
        call.receipt["message_id"] = smtp.message_id(connector, call.id)
        return partial(smtp.send, connector, mail, key=call.id, within=within)
    call.receipt["idempotency_key"] = call.id
    data = {
        "id": call.id,
        "tool": call.tool,
        "arguments": call.arguments,
        "content": call.content,
        "tenant": call.tenant.slug,
        "agent": call.run.agent.name,
        "user": call.run.user.name,
        "run": call.run_id,
        "tainted": call.tainted,
        "reviewed": call.reviewed_at is not None,
    }
    return partial(webhook.execute, connector, data, key=call.id, within=within)


def _not_sent(problem: Problem) -> Outcome:
    return Outcome(State.FAILED, f"{problem.detail} Nothing was sent.", {"error": problem.code})


def _record(call: Call, outcome: Outcome) -> None:
    text = outcome.answer if outcome.succeeded else f"{outcome.summary}\n\n{outcome.answer}".strip()
    with _database():
        results.report_result(
            actor=Actor.system(call.tenant_id),
            call=call,
            outcome=outcome.state,
            output=Item(text or outcome.summary, truncated=outcome.truncated),
            receipt=outcome.receipt,
        )
