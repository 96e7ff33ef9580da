"""Running detectors over the sources that have not been through them.

Reporting a source wakes no worker. Its row starts as `NEW`, and the next sweep finds it.
"""

import logging
import time
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from django.db import transaction

from agents import limits
from agents.detection import findings
from agents.detection.builtin import DETECTORS, Detector
from agents.detection.classifier import Classifier, ClassifierFailed
from agents.models import Finding, Source
from agents.runs.exposures import seen_by

logger = logging.getLogger(__name__)

Scan = Source.Scan
SLICE_SECONDS = 2
_BATCH = 200


class _Result(NamedTuple):
    found: list[Finding]
    failed: bool


def scan() -> None:
    """Run the built-in detectors for one time slice."""
    deadline = time.monotonic() + SLICE_SECONDS
    while time.monotonic() < deadline and (ids := _waiting(Scan.NEW)):
        results = {each.id: _examine(each, DETECTORS) for each in _until(deadline, ids)}
        if not _store(results, Scan.NEW, Scan.SCANNED, if_failed=Scan.SCANNED):
            break
    findings.flag_calls()


def classify(classifier: Classifier) -> None:
    """Run the classifier for one time slice. A source that it fails on is not tried again."""
    results = {}
    try:
        ids = _waiting(Scan.SCANNED)
        if not (ids and classifier.ready(within=SLICE_SECONDS)):
            return
        for source in _until(time.monotonic() + SLICE_SECONDS, ids):
            results[source.id] = _examine(source, {Finding.Code.CLASSIFIER: classifier})
            if results[source.id].failed:  # so an outage costs one source a slice, not all
                break
    except ClassifierFailed as error:
        logger.error("PRATIQUE_CLASSIFIER is not running: %s", str(error))
        return
    _store(results, Scan.SCANNED, Scan.CLASSIFIED, if_failed=Scan.UNCLASSIFIABLE)
    findings.flag_calls()


def _waiting(stage: Scan) -> list[str]:
    """Return the ids of sources at a stage: first those behind queued calls, then the newest."""
    rows = Source.objects.filter(trusted=False, scan__lt=Scan.CLASSIFIED, scan=stage)
    ids = rows.order_by("-id").values_list("id", flat=True)
    if not (newest := list(ids[:_BATCH])):
        return []
    seen = seen_by(findings.queued()).values("ref")
    return list(dict.fromkeys([*ids.filter(id__in=seen)[:_BATCH], *newest]))


def _until(deadline: float, ids: list[str]) -> Iterator[Source]:
    """Load sources one at a time until the deadline, and always at least one."""
    for id in ids:
        yield Source.objects.only("tenant_id", "text").get(id=id)
        if time.monotonic() >= deadline:
            return


def _examine(source: Source, detectors: Mapping[Finding.Code, Detector]) -> _Result:
    found, failed = [], False
    for code, detect in detectors.items():
        try:
            spans = sorted(islice(detect(source.text), limits.FINDING_SPANS)) if source.text else []
        except Exception as error:  # noqa: BLE001 - one text must not stop all that follow it
            why = str(error) if isinstance(error, ClassifierFailed) else type(error).__name__
            logger.error("The detector %s failed on %s: %s", code, source.id, why)
            spans, failed = [], True
        if spans:
            fields = {"tenant_id": source.tenant_id, "source_id": source.id}
            found.append(Finding(**fields, code=code, spans=spans))
    return _Result(found, failed)


@transaction.atomic
def _store(results: Mapping[str, _Result], before: Scan, after: Scan, *, if_failed: Scan) -> bool:
    """Save results, except of sources that are locked or done. Return whether any was saved."""
    free = Source.objects.select_for_update(skip_locked=True, no_key=True)
    ids = list(free.filter(id__in=results, scan=before).values_list("id", flat=True))
    Finding.objects.bulk_create(finding for id in ids for finding in results[id].found)
    for stage, failed in ((after, False), (if_failed, True)):
        these = [id for id in ids if results[id].failed == failed]
        Source.objects.filter(id__in=these).update(scan=stage)
    return bool(ids)
