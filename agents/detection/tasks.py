"""The Celery tasks of detection. The clock sends them."""

from django.conf import settings

from agents.detection import scanning
from agents.detection.classifier import Classifier
from agents.worker.time_slices import task_in_turns

_classifier = Classifier(settings.CLASSIFIER)


@task_in_turns("agents.scan")
def scan() -> None:
    scanning.scan()


@task_in_turns("agents.classify")
def classify() -> None:
    if settings.CLASSIFIER:  # another worker's clock may have sent this
        scanning.classify(_classifier)
