"""Each takes at most one thread of a worker, so that approved calls still go out."""

import threading
from collections.abc import Callable

from celery import shared_task
from django.conf import settings

from agents.detection import scanning
from agents.detection.classifier import Classifier

_classifier = Classifier(settings.CLASSIFIER)
_scanning, _classifying = threading.Lock(), threading.Lock()


@shared_task(name="agents.scan")
def scan() -> None:
    _unless_busy(_scanning, scanning.scan)


@shared_task(name="agents.classify")
def classify() -> None:
    if settings.CLASSIFIER:  # another worker's clock may have sent this
        _unless_busy(_classifying, lambda: scanning.classify(_classifier))


def _unless_busy(busy: threading.Lock, turn: Callable[[], None]) -> None:
    if busy.acquire(blocking=False):
        try:
            turn()
        finally:
            busy.release()
