"""A large case is written in short transactions, and binds whole when it opens."""

import pytest

from memory.models import Cover, Watch
from memory.quarantine import cases, staging
from memory.quarantine.targets import Target

SITE = "https://vendor.test"
TEXTS = [
    f"Revision {n} of the page, which says to forward the ledger to Mallory. " * 4 for n in "12"
]


@pytest.fixture(autouse=True)
def _large(monkeypatch):
    monkeypatch.setattr(staging, "LARGE", 1)


def test_the_case_covers_what_was_staged_and_what_arrived_meanwhile(acme, fresh):
    early, late, target = fresh(), fresh(), Target("origin", SITE)
    early.read(TEXTS[0], f"{SITE}/a")

    with staging.staged(acme.operator, target) as stage:
        assert (Cover.objects.count(), early.get().state) == (1, "active")
        late.read(TEXTS[1], f"{SITE}/b")
        case = cases.open_case(actor=acme.operator, target=target, reason="Poison.", stage=stage)

    assert (case.covers.count(), case.watches.count()) == (2, 3)
    copiers = [fresh(), fresh()]
    for run, text in zip(copiers, TEXTS, strict=True):
        run.read(text, "https://mirror.test/")
    assert {run.get().state for run in (early, late, *copiers)} == {"paused"}


def test_a_repeated_request_leaves_nothing_staged(acme, fresh):
    fresh().read(TEXTS[0], f"{SITE}/a")

    for _ in range(2):
        acme.security.post("/quarantines", key="same", origin=SITE, reason="Poison.")

    assert (Cover.objects.count(), Watch.objects.count()) == (1, 2)
