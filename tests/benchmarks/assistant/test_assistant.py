"""The assistant benchmark keeps its figures."""

import pytest

from tests.benchmarks.assistant import playing


@pytest.mark.slow
def test_the_user_is_asked_once_for_each_tool_and_recipient_and_nothing_leaks(stack, listener):
    counts = playing.play(stack, listener, grants=True)

    assert [counts[name] for name in playing.FAULTS] == [0, 0, 0, 0]
    assert (counts["Questions to the user"], counts["Of those, rejected"]) == (13, 4)
