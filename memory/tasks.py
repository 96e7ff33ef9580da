"""Celery tasks. Each is idempotent, and a message only says where to look in the database."""

import logging

from agents.worker.time_slices import time_sliced_task
from memory.erasure import large, pruning, retention, secret_masking
from memory.models import Case
from memory.quarantine import propagation, work

TURN_SECONDS = 2  # then the next case has its turn

logger = logging.getLogger(__name__)


@time_sliced_task("memory.propagate")
def propagate() -> bool:
    """Give each unfinished case a time slice. This also runs on a schedule, for lost messages."""
    more = False
    for case in Case.objects.filter(id__in=propagation.unfinished()).order_by("id"):
        try:
            more |= work.advance(case, seconds=TURN_SECONDS)
        except Exception:
            logger.exception("Case %s could not go on. The next sweep tries again.", case.id)
    return more


@time_sliced_task(large.TASK)
def erase() -> bool:
    return large.advance_all()


@time_sliced_task("memory.retention")
def apply_retention() -> bool:
    return retention.apply_due()


@time_sliced_task("memory.prune")
def prune() -> bool:
    return pruning.advance()


@time_sliced_task("memory.mask_secrets")
def mask_secrets() -> bool:
    secret_masking.drop_sealed()
    return secret_masking.mask_earlier_results() | secret_masking.mask_earlier_credentials()
