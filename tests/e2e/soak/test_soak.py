"""The short soak, and that its judge sees a broken promise. `make soak` runs the long one."""

from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace

import pytest

from tests.e2e.soak.cluster import FAULTS
from tests.e2e.soak.judge import judge
from tests.e2e.soak.running import Soak

pytestmark = [pytest.mark.postgresql, pytest.mark.soak]


@pytest.fixture(scope="module")
def soak(tmp_path_factory):
    with ExitStack() as cleanup:
        soak = Soak(cleanup, tmp_path_factory.mktemp("soak"), seed=1)
        soak.run(calls=500, rounds=1)
        yield soak


def broken(soak, *, ledger=None, effects=None, stored=None):
    evidence = ledger or soak.ledger, effects or soak.sinks.effects, stored or soak.stored
    return {promise for promise, _ in judge(*evidence, soak.cluster.outages)}


def test_every_promise_holds_through_every_fault(soak):
    assert soak.findings() == []


def test_the_faults_were_felt_and_the_traffic_was_of_every_kind(soak):
    figures = soak.figures()
    assert len(figures["faults"]) == len(FAULTS)
    assert all(figures["repeated requests"].values())
    assert figures["unknown"]["took effect"]
    assert figures["calls behind a quarantine"]["never claimed"]
    assert figures["verdicts"].keys() >= {"approve", "edit", "reject", "approve by the user"}
    assert figures["rules"].keys() >= {"granted", "over_budget"}
    assert figures["erasures"]
    assert figures["acknowledged writes"].keys() >= {"record", "exposure", "case"}


def test_the_judge_catches_a_webhook_that_is_sent_again(soak):
    sent = next(each for each in soak.sinks.http.requests if "webhook-id" in each.headers)
    soak.cluster.http.post(soak.sinks.http.url, content=sent.body).raise_for_status()
    findings = soak.findings()
    soak.sinks.effects.pop()
    assert findings == [("effect twice", sent.json()["data"]["arguments"]["subject"])]


def test_the_judge_catches_other_arguments_than_those_approved(soak):
    first, *rest = soak.sinks.effects
    changed = replace(first, arguments={**first.arguments, "to": "other@example.test"})
    assert broken(soak, effects=[changed, *rest]) == {"effect unapproved"}


def test_the_judge_catches_a_claim_after_a_quarantine(soak):
    ledger = deepcopy(soak.ledger)
    attempt = ledger.calls[soak.sinks.effects[0].arguments["subject"]]
    ledger.quarantined |= dict.fromkeys(attempt.behind, 0)
    expected = {"claimed after its quarantine", "effect asked for after its quarantine"}
    assert broken(soak, ledger=ledger) >= expected


def test_the_judge_catches_a_missed_event_an_overspent_budget_and_text_that_stayed(soak):
    ledger, stored = deepcopy(soak.ledger), deepcopy(soak.stored)
    del ledger.events[len(ledger.events) // 2]
    stored.secrets.update(ledger.erased)
    for attempt in ledger.calls.values():
        attempt.user = "one user"
    expected = {"event missed", "budget overspent", "erased text kept"}
    assert broken(soak, ledger=ledger, stored=stored) == expected


def test_the_judge_catches_a_lost_write_and_a_call_that_never_ends(soak):
    stored = deepcopy(soak.stored)
    stored.writes.remove(soak.ledger.writes[-1])
    rejected = next(id for id, state in stored.states.items() if state == "rejected")
    stored.states[rejected] = "queued"
    assert broken(soak, stored=stored) >= {"acknowledged write lost", "left queued"}
