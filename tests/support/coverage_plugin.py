"""A coverage.py plugin that measures the servers and workers that tests start."""

import sys
import threading
import time

import coverage


def coverage_init(registry, options):
    threading.Thread(target=_keep_saving, name="coverage", daemon=True).start()


def _keep_saving():
    """Save every half second, as most servers end by SIGKILL and cannot save on exit."""
    while True:
        time.sleep(0.5)
        if started := getattr(sys.modules.get("django.core.signals"), "request_started", None):
            started.connect(_trace_this_thread)
        if current := coverage.Coverage.current():
            current.get_data()  # writes what is new to the data file


def _trace_this_thread(**_):
    """Granian starts its threads from Rust, so Python gives them no tracer."""
    if sys.gettrace() is None:
        sys.settrace(threading.gettrace())
