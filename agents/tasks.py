"""Celery tasks. Each is idempotent, and a message only says where to look in the database."""

from celery import shared_task

from agents.api import idempotency
from agents.calls import states


@shared_task(name="agents.sweep")
def sweep() -> None:
    """Pick up whatever the clock or a lost message left behind."""
    states.lapse_overdue()
    idempotency.forget_old()
