"""Requests a minute for each key.

A process draws a key's requests from Redis a hundredth of the limit at a time, so few requests
wait for a round trip. Without Redis, or while it is down, each process counts by itself.
"""

import logging
import time
from dataclasses import dataclass, field
from functools import cache
from threading import Lock

import redis
from django.conf import settings
from redis.backoff import NoBackoff
from redis.retry import Retry

from agents.errors import Problem
from agents.models import Key

logger = logging.getLogger(__name__)
WINDOW_SECONDS = 60
_REDIS_SECONDS = 0.25
_OUTAGE_SECONDS = 5  # before Redis is tried again

# Counted, but never refused: each reports what has already happened, and refusing it loses taint.
REPORTS = frozenset(["report_message", "report_content", "report_result", "mark_run", "end_run"])


class RateLimited(Problem):
    status = 429
    code = "rate_limited"


@dataclass
class _Allowance:
    used: int = 0
    drawn_unused: int = 0
    exhausted: bool = False
    lock: Lock = field(default_factory=Lock)


class Limiter:
    """Counts each key's requests in a window. A process has one limiter."""

    def __init__(self, redis_url: str) -> None:
        self._redis: redis.Redis | None = None
        if redis_url:
            self._redis = redis.Redis.from_url(
                redis_url,
                socket_timeout=_REDIS_SECONDS,
                socket_connect_timeout=_REDIS_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
        self._down_until = 0.0
        self._windows: dict[int, dict[str, _Allowance]] = {}

    def admits(self, key_id: str, limit: int, window: int) -> bool:
        known = self._windows.setdefault(window, {})
        if len(self._windows) > 2:  # keep the last window too, for a request that began in it
            self._windows = {window: known, window - 1: self._windows.get(window - 1, {})}
        allowance = known.get(key_id) or known.setdefault(key_id, _Allowance())
        with allowance.lock:
            if allowance.exhausted or allowance.used >= limit:
                return False
            if not allowance.drawn_unused:
                counter = f"{settings.REDIS_PREFIX}rate:{key_id}:{window}"
                allowance.drawn_unused = self._draw(counter, limit)
            if not allowance.drawn_unused:
                allowance.exhausted = True
                return False
            allowance.drawn_unused -= 1
            allowance.used += 1
            return True

    def _draw(self, counter: str, limit: int) -> int:
        share = max(1, limit // 100)
        if self._redis is None or time.monotonic() < self._down_until:
            return share
        try:
            with self._redis.pipeline() as trip:
                trip.incrby(counter, share)
                trip.expire(counter, 2 * WINDOW_SECONDS)
                drawn: int = trip.execute()[0]
        except redis.RedisError as error:
            self._down_until = time.monotonic() + _OUTAGE_SECONDS
            logger.warning("Redis is down, so rate limits count for each process: %s", error)
            return share
        return max(0, min(share, limit - (drawn - share)))


@cache
def _limiter() -> Limiter:
    return Limiter(settings.REDIS_URL)


def _now() -> tuple[int, int]:
    """Return the present window's number, and the seconds that are left of it."""
    window, elapsed = divmod(int(time.time()), WINDOW_SECONDS)
    return window, WINDOW_SECONDS - elapsed


def count(key: Key, operation: str) -> None:
    try:
        count_for(key.id, key.rate_limit or settings.RATE_LIMIT, "This key")
    except RateLimited:
        if operation not in REPORTS:
            raise


def count_for(id: str, limit: int, who: str) -> None:
    """Count a request against the key or call with this id, and raise if it is one too many."""
    window, left = _now()
    if not _limiter().admits(id, limit, window):
        raise RateLimited(
            f"{who} may make {limit:,} requests a minute. Try again in {left} seconds.",
            retry_after=left,
        )
