"""Waiting for another process."""

import time


def eventually(condition, *, timeout=60):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still false after {timeout} seconds."
        time.sleep(0.05)
    return value
