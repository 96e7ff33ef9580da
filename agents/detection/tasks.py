"""The Celery tasks of detection. The clock sends them."""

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
    if settings.CLASSIFIER:  # another worker's clock may have sent this
        scanning.classify(_classifier)
