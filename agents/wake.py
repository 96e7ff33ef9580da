from celery import current_app
from django.db import transaction


def wake(task: str, *args: str) -> None:
    """Tell a worker, once the transaction commits, that the database has work for it.

    A message that cannot be sent is logged and dropped: the sweep finds the work anyway.
    """
    transaction.on_commit(lambda: current_app.send_task(task, args, retry=False), robust=True)
