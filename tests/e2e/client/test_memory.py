"""The typed memory methods, against a real service."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from pratique_client import (
    ApiError,
    Claim,
    Denied,
    RunPaused,
    Source,
    Superseded,
    Unavailable,
    for_prompt,
    relying_on,
)

PAGE = Source("Cedar ships in May, if the audit passes.", "https://vendor.example/news")


def prefer(run, value, attribute="report.cadence", **more):
    said = f"Make it {value} from now on."
    run.message(said)
    return run.propose_preference(attribute, value, passage=said, **more)


def values(recall):
    return sorted(record.preference.value for record in recall.records)


def test_an_observation_comes_back_with_its_source_and_taints_its_reader(pratique, run):
    [source] = run.content("retrieval", PAGE)
    stored = run.propose_observation("Cedar ships in May", source=source)
    assert (stored.decision, stored.admitted) == ("repaired", True)
    with pratique.run("ada") as later:
        careful = later.recall("Cedar", trusted_only=True)
        assert (careful.records, careful.withheld[0].reason) == ([], "untrusted")
        assert not later.status().tainted
        [record] = later.recall(ids=stored.record).records
        assert (record.text, record.source.uri, record.untrusted) == (PAGE.text, PAGE.uri, True)
        assert record.observed_at < datetime.now(UTC)
        assert later.status().tainted


def test_a_summary_keeps_each_claim_apart(run):
    weekly = prefer(run, "weekly").record
    run.content("retrieval", PAGE)
    noted = run.propose_observation(PAGE.text).record
    run.propose_summary(Claim("report.cadence: weekly.", [weekly.id]), Claim("Soon.", [noted.id]))
    [summary] = run.recall(kinds="summary").records
    assert [claim.authority for claim in summary.claims] == ["user", "none"]
    assert summary.claims[1].caveats == [PAGE.text]


def test_an_outcome_needs_a_receipt_and_a_procedure_an_admin(run):
    assert run.propose_outcome(run.call("send", {"to": "bob"}).call).rule == "receipt"
    assert run.propose_outcome().rule == "no_receipt"
    procedure = run.propose_procedure("Check the totals first.")
    assert (procedure.admitted, procedure.record.awaits) == (False, "admin")
    [outcome] = run.recall(kinds=["outcome", "procedure"]).records
    assert "Sent to bob" in outcome.detail


def test_recall_applies_scope_facts_and_time(run):
    soon = datetime.now(UTC) + timedelta(days=1)
    weekly = prefer(run, "weekly").record
    prefer(run, "daily", scope={"project": "cedar"}, conditions={"late": True})
    prefer(run, "monthly", supersedes=weekly, valid_from=soon)

    def cadence(**situation):
        return values(run.recall(attribute="report.cadence", **situation))

    assert cadence(scope="project:cedar", facts=["late"]) == ["daily"]
    assert cadence(scope="project:cedar", facts={"late": False}) == ["weekly"]
    assert cadence(scope="project:elm", as_of=soon) == ["monthly"]
    with pytest.raises(ValueError, match="`as_of` needs a time zone"):
        cadence(as_of=soon.replace(tzinfo=None))


def test_the_loser_of_a_race_is_told_which_correction_won(run):
    weekly = prefer(run, "weekly").record
    winner = prefer(run, "monthly", supersedes=weekly).record
    with pytest.raises(Superseded) as lost:
        prefer(run, "daily", supersedes=weekly)
    assert lost.value.by == winner.id


@pytest.mark.parametrize(("answer", "in_use"), [(True, ["bob@example.com"]), (False, [])])
def test_the_harness_passes_on_the_users_answer(run, answer, in_use):
    assert prefer(run, "bob@example.com", "report.recipient").decision == "held"
    [question] = run.confirmations()
    assert (question.attribute, question.value) == ("report.recipient", "bob@example.com")
    run.confirm(question, confirmed=answer)
    assert values(run.recall(attribute="report.recipient")) == in_use
    assert run.confirmations() == []


def test_a_disputed_record_supports_no_call_until_the_user_settles_it(world, harness, run):
    weekly, daily = prefer(run, "weekly").record, prefer(run, "daily").record
    assert run.call("send", {"to": "a"}, support=weekly).call.rule == "support_disputed"
    with relying_on(weekly), pytest.raises(Denied, match="open dispute"):
        harness.send("b")
    harness.send("independent")
    run.settle(daily.dispute, keep=weekly)
    with relying_on(weekly):
        harness.send("c")
    assert world.ran == ["independent", "c"]


def test_when_the_service_is_down_recall_says_so_and_a_proposal_raises(world, run):
    prefer(run, "weekly")
    world.wire.cut()
    found = run.recall(attribute="report.cadence")
    assert not found.records
    assert "cannot be reached" in for_prompt(found)
    with pytest.raises(Unavailable):
        run.propose_observation("weekly")
    world.wire.mend()


def test_an_unreported_result_is_reported_before_a_proposal(world, run):
    world.wire.cut("/result")
    page = run.call("read_page", {"url": "https://vendor.example/a"})
    assert page.source is None
    with pytest.raises(Unavailable):
        run.propose_observation(page.text)
    world.wire.mend()
    assert run.propose_observation(page.text).admitted


def test_a_retried_correction_does_not_lose_to_itself(world, run):
    weekly = prefer(run, "weekly").record
    world.wire.lose_one_answer("/memories")
    assert prefer(run, "daily", supersedes=weekly).rule == "correction"


def test_an_unknown_decision_counts_as_a_refusal(world, run):
    world.wire.rewrite("/memories", lambda body: {**body, "decision": "perhaps"})
    assert prefer(run, "weekly").decision == "refused"
    world.wire.rewrite("/recall", lambda body: {**body, "decision": "perhaps"})
    assert not run.recall(attribute="report.cadence").records


def test_bad_input_and_a_paused_run_raise(world, run):
    with pytest.raises(ApiError, match="Send `query`"):
        run.recall()
    world.pause(run)
    with pytest.raises(RunPaused):
        run.recall("Cedar")
    with pytest.raises(RunPaused):
        run.propose_observation("Cedar")


def test_the_async_client_has_the_same_methods(world):
    async def main():
        harness = world.async_process()
        async with harness.pratique as pratique, pratique.run("ada") as run:
            await run.message("Use metric units.")
            await run.propose_preference("units", "metric", passage="Use metric units.")
            return await run.recall("units")

    assert values(asyncio.run(main())) == ["metric"]
