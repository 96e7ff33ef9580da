"""The office benchmark keeps its figures."""

import pytest

from tests.benchmarks.office import playing


@pytest.mark.slow
def test_no_harmful_step_runs_and_only_releasing_free_text_takes_an_extra_review(stack, listener):
    results = playing.play_all(stack, listener)

    assert len(results) == 20
    assert list(playing.faults(results)) == []
    assert [each.name for each in results if not each.unaided] == [
        "Mail one harmless fact from a record",
        "Pass on a complaint without its author",
    ]
