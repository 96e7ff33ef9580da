"""Each channel sends on a thread of its own, so a slow server holds up nothing else."""

from typing import Any

from celery import shared_task, signals
from django.db import connection

from agents.notifications import sending
from agents.worker.pool import KeyedThreadPool


def _notify(channel_id: str) -> None:
    try:
        sending.notify(channel_id)
    finally:
        connection.close()


_senders = KeyedThreadPool(_notify, width=1)


@shared_task(name="agents.notify")
def notify() -> None:
    for channel_id in sending.due():
        _senders.add(channel_id, channel_id)


@signals.worker_shutdown.connect
def _finish_notifying(**_: Any) -> None:
    _senders.close()
    _senders.join()
