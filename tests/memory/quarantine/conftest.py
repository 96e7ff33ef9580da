from functools import partial

import pytest

from tests.memory.cast import id_of
from tests.memory.quarantine import cast


@pytest.fixture
def quarantine(acme):
    return partial(cast.quarantine, acme.security)


@pytest.fixture
def status(fresh):
    """For each record, "ok" or why a new run is refused it."""

    def status(*records):
        answer = fresh().fetch(*records)
        reasons = {each.id: each.reason for each in answer.withheld}
        reasons |= {each.id: "ok" for each in answer.records}
        return [reasons[id_of(record)] for record in records]

    return status


@pytest.fixture(params=["worker stopped", "worker done"])
def maybe_work(request):
    """The answer must be the same before and after propagation."""
    return cast.run_worker if request.param == "worker done" else lambda: None
