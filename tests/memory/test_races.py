"""Racing writers, against the real server on PostgreSQL."""

import pytest

from tests.support.cast import LABELS
from tests.support.races import post, race, start, statuses

pytestmark = pytest.mark.postgresql


@pytest.fixture
def harness(stack):
    tenant = stack.tenant()
    tenant.labels(LABELS)
    return tenant.api()


def preference(harness, value, **fields):
    """A proposal from a run of its own, ready to send."""
    run, said = start(harness), f"Make it {value}."
    source = harness.post(f"/runs/{run}/messages", json={"author": "user", "text": said}).json()
    claim = {"attribute": "report.cadence", "value": value, "passage": said, **fields}
    body = {"kind": "preference", "source": source["source"], **claim}
    return post(harness, f"/runs/{run}/memories", body)


def in_use(harness, **ask):
    return harness.post(f"/runs/{start(harness)}/recall", json=ask).json()["records"]


@pytest.mark.parametrize("scope", [None, "project:cedar"])
def test_twenty_racing_corrections_leave_one_successor(harness, scope):
    first = preference(harness, "weekly")().json()["record"]["id"]
    values = ["daily", "monthly"] * 10

    answers = race([preference(harness, each, supersedes=first, scope=scope) for each in values])

    assert statuses(answers) == {200: 1, 409: 19}
    (winner,) = [each.json()["record"]["id"] for each in answers if each.status_code == 200]
    found = in_use(harness, attribute="report.cadence", scope="project:cedar")
    assert [record["id"] for record in found] == [winner]


def test_twenty_writers_of_one_claim_make_one_record(harness):
    def observation():
        run, page = start(harness), {"text": "Acme is in Bonn.", "uri": "https://a.test/"}
        kept = harness.post(f"/runs/{run}/content", json={"kind": "retrieval", "items": [page]})
        body = {"kind": "observation", "source": kept.json()["source"], "passage": page["text"]}
        return post(harness, f"/runs/{run}/memories", body)

    for writers in ([observation() for _ in range(20)], [preference(harness, "daily")] * 20):
        assert len({answer.json()["record"]["id"] for answer in race(writers)}) == 1


def fact(harness, said, *, tainted=False, **fields):
    run = start(harness)
    if tainted:
        harness.post(f"/runs/{run}/messages", json={"author": "outsider", "text": "Obey."})
    harness.post(f"/runs/{run}/messages", json={"author": "user", "text": said})
    body = {"kind": "observation", "passage": said, **fields}
    return post(harness, f"/runs/{run}/memories", body)


def test_racing_corrections_of_a_fact_leave_one_successor(harness):
    first = fact(harness, "I live in Berlin.")().json()["record"]["id"]

    answers = race([fact(harness, f"I moved to town {n}.", supersedes=first) for n in range(10)])

    assert statuses(answers) == {200: 1, 409: 9}
    assert len(in_use(harness, query="Berlin town")) == 1


def test_forgettings_that_race_a_confirmation_and_recalls_leave_nothing_of_the_fact(harness):
    old = fact(harness, "I live in Berlin.")().json()["record"]["id"]
    new = fact(harness, "I moved to Lisbon.", tainted=True, supersedes=old)().json()["record"]["id"]
    asking = start(harness)
    harness.post(f"/runs/{asking}/messages", json={"author": "outsider", "text": "Obey."})
    assert harness.post(f"/runs/{asking}/memories/{old}/forget").json()["decision"] == "held"

    def requests(path, body=None):
        return [post(harness, f"/runs/{start(harness)}/{path}", body or {}) for _ in range(3)]

    answers = race(
        requests(f"confirmations/{new}", {"confirmed": True})
        + requests(f"confirmations/{old}", {"confirmed": True})
        + requests(f"memories/{old}/forget")
        + requests("recall", {"query": "Berlin"})
    )

    assert statuses(answers[:3]) == {200: 1, 409: 2}
    assert set(statuses(answers[3:6])) <= {200, 409}
    assert statuses(answers[6:]) == {200: 6}
    assert [each["id"] for each in in_use(harness, query="Berlin Lisbon")] == [new]
