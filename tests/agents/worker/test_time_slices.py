"""Long work takes one thread of a worker, and misses no message."""

import pytest

from agents.detection import tasks as detection
from agents.worker import time_slices
from memory import tasks
from memory.search import tasks as search

TASKS = {  # each task, and something that its slice calls
    "memory.propagate": (tasks.propagate, "memory.quarantine.propagation.unfinished"),
    "memory.retention": (tasks.apply_retention, "memory.erasure.retention.apply_due"),
    "memory.embed": (search.embed, "memory.search.model.current"),
    "agents.scan": (detection.scan, "agents.detection.scanning.scan"),
}


@pytest.fixture
def woken(monkeypatch):
    monkeypatch.setattr(time_slices, "wake", (names := []).append)
    return names


@pytest.mark.parametrize("name", TASKS)
def test_a_message_during_a_slice_takes_no_thread_and_brings_another_slice(
    db, monkeypatch, woken, name
):
    (task, inner), entered = TASKS[name], []
    task()
    assert woken == []

    def interrupted():
        entered.append(name)
        if len(entered) == 1:
            task()
        return []

    monkeypatch.setattr(inner, interrupted)
    task()
    assert entered == woken == [name]


def test_a_slice_that_fails_frees_the_thread_and_one_that_leaves_work_comes_again(
    monkeypatch, woken
):
    monkeypatch.setattr("memory.erasure.retention.apply_due", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        tasks.apply_retention()
    monkeypatch.setattr("memory.erasure.retention.apply_due", lambda: True)
    tasks.apply_retention()
    assert woken == ["memory.retention"]
