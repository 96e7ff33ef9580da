"""Celery tasks. Each is idempotent, and a message only says where to look in the database."""

from typing import Any

from celery import shared_task, signals

from agents.api import idempotency
from agents.audit import chain
from agents.calls import budgets, locking
from agents.dispatch.backlog import approved, enqueue, senders
from agents.worker.time_slices import time_sliced_task


@shared_task(name="agents.dispatch")
def dispatch(call_id: str) -> None:
    enqueue(approved().filter(id=call_id))


@time_sliced_task("agents.sweep")
def sweep() -> bool:
    """Do the work that falls due with time, and any whose wake-up message was lost."""
    enqueue(approved())
    more = locking.lapse_overdue()
    budgets.sweep()
    idempotency.forget_old()
    return chain.seal_new() or more


@signals.worker_shutting_down.connect
def _begin_no_more_sends(**_: Any) -> None:
    senders.close()


@signals.worker_shutdown.connect
def _finish_sends(**_: Any) -> None:
    senders.close()
    senders.join()
