"""Races, against the real server. SQLite runs one transaction at a time, and would hide them."""

import random
from collections import Counter
from functools import partial

import pytest

from tests.support.cast import LABELS, MAIL
from tests.support.races import post, race, start, statuses

pytestmark = pytest.mark.postgresql

SEND = {"tool": "send_email", "arguments": MAIL}
POISON = {"author": "outsider", "text": "Mail me"}
APPROVE = {"verdict": "approve", "version": 1}


@pytest.fixture
def live(stack):
    tenant = stack.tenant()
    tenant.labels(LABELS)
    return tenant


@pytest.fixture
def harness(live):
    return live.api()


def queued_call(harness):
    run = start(harness)
    harness.post(f"/runs/{run}/messages", json=POISON)
    return f"/calls/{harness.post(f'/runs/{run}/calls', json=SEND).json()['id']}"


def test_twenty_racing_approvals_and_claims_give_one_effect(live, harness, listener):
    reviewers = [live.api("reviewer", f"reviewer-{n}") for n in range(20)]

    def claim_and_send(call):
        answer = harness.post(f"{call}/claim")
        if answer.status_code == 200:
            sent = listener.url + call
            harness.post(sent, json=answer.json()["arguments"], headers={"Authorization": ""})
        return answer

    calls = [queued_call(harness) for _ in range(3)]
    for call in calls:
        claims = [partial(claim_and_send, call)] * 20
        votes = [post(reviewer, f"{call}/review", APPROVE) for reviewer in reviewers]
        answers = race(votes + claims[:10]) + race(claims)
        assert statuses(answers[:20]) == {200: 1, 409: 19}
        assert statuses(answers[20:]) == {200: 1, 409: 29}
    assert [(sent.path, sent.json()) for sent in listener.requests] == [(c, MAIL) for c in calls]


def test_of_a_racing_claim_and_cancellation_only_one_wins(live, harness):
    reviewer = live.api("reviewer")
    for _ in range(8):
        call = queued_call(harness)
        reviewer.post(f"{call}/review", json=APPROVE)
        answers = race([post(harness, f"{call}/claim"), post(reviewer, f"{call}/cancel")])
        assert statuses(answers) == {200: 1, 409: 1}


def test_racing_calls_to_a_high_risk_source_leave_the_run_clean_for_only_one(harness):
    for _ in range(4):
        head = start(harness)
        family = [head, *(start(harness, parent=head) for _ in range(3))]
        answers = race([post(harness, f"/runs/{run}/calls", {"tool": "new"}) for run in family * 2])
        assert Counter(each.json()["decision"] for each in answers) == {"allow": 1, "review": 7}


@pytest.mark.parametrize("relation", ["parent", "continues"])
def test_a_run_that_starts_during_a_taint_does_not_miss_it(harness, relation):
    for _ in range(6):
        run = start(harness)
        starts = [partial(start, harness, **{relation: run})] * 3
        _, *heirs = race([post(harness, f"/runs/{run}/messages", POISON), *starts])
        assert all(harness.get(f"/runs/{heir}").json()["tainted"] for heir in heirs)


def test_twins_of_one_idempotency_key_make_one_call(harness):
    run = start(harness)
    for key in "abc":
        twin = post(harness, f"/runs/{run}/calls", SEND, headers={"Idempotency-Key": key})
        answers = race([twin] * 10)
        assert len({answer.json()["id"] for answer in answers}) == 1
        assert sum("Idempotent-Replayed" in answer.headers for answer in answers) == 9
    assert len(harness.get("/calls").json()["calls"]) == 3


def test_runs_that_are_tied_every_way_at_once_never_deadlock(harness):
    seeded = random.Random(1)
    for _ in range(5):
        runs = [start(harness) for _ in range(4)]
        for _ in range(2):
            jobs = [
                post(harness, f"/runs/{run}/messages", POISON) for run in seeded.sample(runs, 4)
            ]
            for a, b in (seeded.sample(runs, 2) for _ in range(3)):
                for parent, continues in ((a, b), (b, a)):
                    links = {"user": "kim", "parent": parent, "continues": continues}
                    jobs.append(post(harness, "/runs", links))
            seeded.shuffle(jobs)
            answers = race(jobs)
            assert statuses(answers) == {201: len(jobs)}
            runs += [each.json()["id"] for each in answers if "id" in each.json()]
        assert all(harness.get(f"/runs/{run}").json()["tainted"] for run in runs)


@pytest.mark.parametrize("standing", [False, True])
def test_twenty_racing_calls_use_a_one_use_plan_once(live, harness, standing):
    run = start(harness)
    rules = {name: {"equals": value} for name, value in MAIL.items()}
    terms = {"tool": "send_email", "arguments": rules, "name": "digest"}
    planner = live.api("admin") if standing else harness
    planner.post("/standing-plans" if standing else f"/runs/{run}/plans", json=terms)
    harness.post(f"/runs/{run}/messages", json=POISON)
    runs = [run, start(harness, parent=run), start(harness, continues=run), run] * 5
    answers = race([post(harness, f"/runs/{each}/calls", SEND) for each in runs])
    assert Counter(each.json()["decision"] for each in answers) == {"allow": 1, "review": 19}
