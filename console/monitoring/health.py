"""Probes for load balancers and supervisors. They need no key, and say only what is down."""

import logging
import secrets
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from django.contrib.sessions.models import Session
from django.http import HttpRequest, HttpResponsePermanentRedirect, JsonResponse
from django.middleware.common import CommonMiddleware
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from console.celery import app
from console.monitoring import heartbeat
from console.serving.database import require_writable
from console.serving.install import is_migrated

logger = logging.getLogger(__name__)


class CommonMiddlewareExceptProbes(CommonMiddleware):
    """Checks the Host header everywhere but on the probes, which come by IP address."""

    def process_request(self, request: HttpRequest) -> HttpResponsePermanentRedirect | None:
        if request.path in ("/healthz", "/readyz", "/metrics"):
            return None
        return super().process_request(request)


@require_safe
@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


@require_safe
@never_cache
def readyz(request: HttpRequest) -> JsonResponse:
    probes = {"database": _database, "migrations": is_migrated, "broker": reach_broker}
    checks = {name: "ok" if _passes(name, probe) else "failing" for name, probe in probes.items()}
    status = "failing" if "failing" in checks.values() else "ok"
    # A missing worker does not fail the probe: the gate is safe without one.
    worker = "ok" if checks["broker"] == "ok" and _passes("worker", _worker) else "absent"
    body = {"status": status, "checks": checks, "worker": worker}
    return JsonResponse(body, status=200 if status == "ok" else 503)


def _passes(name: str, probe: Callable[[], bool]) -> bool:
    try:
        return probe()
    except Exception as error:  # noqa: BLE001 - whatever went wrong, this part is not ready
        logger.warning("Not ready: %s: %s", name, error)
        return False


def _database() -> bool:
    require_writable()
    return _takes_a_write(int(time.monotonic()))


@lru_cache(maxsize=1)  # anyone may probe, so at most one write a second. A failure is not kept
def _takes_a_write(second: int) -> bool:
    """Commit and delete a row of some pages, as reading still works on a full disk."""
    expired = Session(secrets.token_hex(20), secrets.token_urlsafe(12_000), timezone.now())
    expired.save(force_insert=True)
    expired.delete()
    return True


def _worker() -> bool:
    last = heartbeat.last()
    return bool(last and last.recent)


def reach_broker() -> bool:
    with app.connection_for_write() as broker:
        channel: Any = broker.default_channel
        channel.queue_declare(app.conf.task_default_queue)
    return True
