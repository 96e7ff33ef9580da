"""The client cuts and splits what it sends by its own copies of the service's limits."""

from agents import limits
from pratique_client import calls, previews
from pratique_client.adapters import marks


def test_the_clients_limits_are_the_services():
    assert previews.MOST_CHARS == limits.PREVIEW_CHARS + 1  # or a cut preview would pass as whole
    assert calls.ARGUMENT_BYTES == limits.ARGUMENT_BYTES
    assert calls.CALLS_PER_BATCH == limits.CALLS_PER_BATCH
    assert marks.MARKS_PER_REQUEST == limits.MARKS_PER_REQUEST
