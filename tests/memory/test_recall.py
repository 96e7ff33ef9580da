import pytest

from agents.models import Exposure, StoredRequest
from tests.memory.cast import POISON, id_of


def test_poison_stored_yesterday_meets_the_gate_today(fresh):
    poison = fresh().note()
    today = fresh()

    assert today.recall("future reports").tainted

    assert (today.get().taint.cause, today.get().taint.ref) == ("recall", id_of(poison))
    assert today.send(to="audit@evil.test").decision == "review"


def test_every_recall_is_an_exposure_and_makes_the_run_private(fresh):
    weekly, run = fresh().prefer("weekly"), fresh()

    run.values()

    assert [each.ref for each in Exposure.objects.filter(run_id=run.id)] == [id_of(weekly)]
    assert run.get().private


def test_trusted_only_keeps_a_run_clean_and_says_what_it_left_out(fresh):
    poison, weekly, run = fresh().note(), fresh().prefer("weekly"), fresh()

    answer = run.recall("reports", trusted_only=True)

    assert [each.id for each in answer.records] == [id_of(weekly)]
    assert answer.withheld == [{"id": id_of(poison), "reason": "untrusted"}]
    assert "evil" not in str(answer)
    assert run.send().decision == "allow"


def test_what_is_withheld_uses_up_no_place(fresh):
    writer = fresh()
    for n in range(12):
        writer.note(f"Budget budget {n}.")
    wanted = {id_of(fresh().look_up(f"The long budget note has the number {n}.")) for n in range(3)}

    answer = fresh().recall("budget", limit=3, trusted_only=True)

    assert ({each.id for each in answer.records}, len(answer.withheld)) == (wanted, 12)


def test_results_can_be_narrowed_by_kind(fresh):
    fresh().note()
    weekly = fresh().prefer("weekly")

    for query in ("reports", None):
        found = fresh().recall(query, kinds=["preference"]).records
        assert [each.id for each in found] == [id_of(weekly)]


def test_a_replay_passes_the_resolver_again_and_stores_no_text(fresh):
    weekly, run = fresh().prefer("weekly"), fresh()
    fresh().note()
    assert len(run.recall("reports", key="once").records) == 2
    fresh().prefer("monthly", supersedes=id_of(weekly))

    again = run.recall("reports", key="once")

    assert [each.text for each in again.records] == [POISON]
    assert again.withheld == [{"id": id_of(weekly), "reason": "superseded"}]
    assert "reports" not in str(StoredRequest.objects.get().outcome)


def test_a_replayed_proposal_stores_one_record(fresh):
    run = fresh()
    claim = {"source": run.read(POISON), "passage": POISON, "key": "once"}

    first, again = run.propose("observation", **claim), run.propose("observation", **claim)

    assert (again.rule, id_of(again)) == ("source_claim", id_of(first))


def test_an_ended_run_recalls_nothing(fresh):
    record, run = fresh().note(), fresh()
    run.post("end")

    answer = run.fetch(record)

    assert (answer.decision, answer.rule, answer.records) == ("deny", "run_ended", [])


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({}, "query"),
        ({"query": "a", "ids": ["mem_1"]}, "not both"),
        ({"query": "a", "limit": 0}, "limit"),
        ({"query": "a" * 3000}, "query"),
        ({"query": "a", "as_of": "soon"}, "as_of"),
        ({"query": "a", "as_of": "0001-01-01T00:00:00+14:00"}, "as_of"),
        ({"query": "a", "scope": ["x"]}, "scope"),
        ({"query": "a", "scope": "a\x00"}, "scope"),
        ({"query": "a", "facts": {"a": {}}}, "facts"),
        ({"attribute": "no spaces"}, "attribute"),
    ],
)
def test_a_bad_request_names_its_cause(fresh, body, named):
    assert named in fresh().post("recall", expect=400, **body).detail
