"""Celery tasks. Each is idempotent, and a message only says where to look in the database."""

from typing import Any

from celery import shared_task, signals

from agents.api import idempotency
from agents.audit import chain
from agents.calls import budgets, locking
from agents.dispatch.backlog import approved, enqueue, senders


@shared_task(name="agents.dispatch")
def dispatch(call_id: str) -> None:
    enqueue(approved().filter(id=call_id))


@shared_task(name="agents.sweep")
def sweep() -> None:
    """Do the work that falls due with time, and any whose wake-up message was lost."""
    enqueue(approved())
    locking.lapse_overdue()
    budgets.sweep()
    idempotency.forget_old()
    chain.seal_new()


@signals.worker_shutting_down.connect
def _begin_no_more_sends(**_: Any) -> None:
    senders.close()


@signals.worker_shutdown.connect
def _finish_sends(**_: Any) -> None:
    senders.close()
    senders.join()
