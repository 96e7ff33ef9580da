"""The Celery tasks of detection. Celery beat schedules them."""

from django.conf import settings

from agents.detection import scanning
from agents.detection.classifier import Classifier
from agents.worker.time_slices import time_sliced_task

_classifier = Classifier(settings.CLASSIFIER)


@time_sliced_task("agents.scan")
def scan() -> None:
    scanning.scan()


@time_sliced_task("agents.classify")
def classify() -> None:
    if settings.CLASSIFIER:  # a worker with other settings may have scheduled this
        scanning.classify(_classifier)
