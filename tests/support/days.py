"""Simulated days, and what a worker does in one."""

from contextlib import contextmanager
from datetime import datetime, timedelta
from unittest.mock import patch

from agents import ids, tasks
from console.backup import audit_archive
from console.monitoring import heartbeat
from memory.erasure import pruning, retention


class Days:
    ahead = timedelta()

    def skip(self, days):
        self.ahead += timedelta(days=days)

    def go_by(self, days):
        """Let time pass, and the worker catch up."""
        self.skip(days)
        tasks.sweep()
        while retention.apply_due():
            pass
        heartbeat.beat()
        while pruning.advance():
            pass
        list(audit_archive.steps())


@contextmanager
def simulated_days():
    """Move the clock of Django, and of new ids, ahead of the real one."""
    days, real = Days(), ids.time

    class Clock(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + days.ahead

        @staticmethod
        def time_ns():
            return real.time_ns() + int(days.ahead.total_seconds() * 10**9)

    with patch("django.utils.timezone.datetime", Clock), patch.object(ids, "time", Clock):
        yield days
