"""Waking a worker. One thread publishes, so that a broker that hangs holds up no request."""

import logging
from concurrent.futures import ThreadPoolExecutor

from celery import current_app
from django.db import transaction

logger = logging.getLogger(__name__)

Message = tuple[str, tuple[str, ...]]

_publisher = ThreadPoolExecutor(1, "wake")  # Python lets it finish before a command exits
_unsent: set[Message] = set()


def wake(task: str, *args: str) -> None:
    """Tell a worker, once the transaction commits, that the database has work for it.

    A message that cannot be sent is logged and dropped: the sweep finds the work anyway.
    """
    transaction.on_commit(lambda: _enqueue((task, args)), robust=True)


def _enqueue(message: Message) -> None:
    if message not in _unsent:
        _unsent.add(message)
        _publisher.submit(_publish, message)


def _publish(message: Message) -> None:
    try:
        _unsent.remove(message)
    except KeyError:  # dropped while it waited
        return
    try:
        current_app.send_task(*message, retry=False)
    except Exception:
        _unsent.clear()  # or each queued message would wait out its own timeout, as more pile up
        logger.exception("The broker did not take %s. The sweep will find its work.", message[0])
