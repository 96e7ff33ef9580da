from memory.models import Dispute, Record
from tests.memory.cast import id_of

MARCH, APRIL = "2100-03-01T00:00:00Z", "2100-04-01T00:00:00Z"


def correct(run, record, value, **fields):
    return run.prefer(value, supersedes=id_of(record), **fields)


def test_a_correction_replaces_the_version_it_names(fresh):
    weekly = fresh().prefer("weekly")

    monthly = correct(fresh(), weekly, "monthly")

    assert (monthly.rule, monthly.record.version) == ("correction", 2)
    assert fresh().values() == ["monthly"]
    assert fresh().fetch(weekly).withheld[0].reason == "superseded"
    assert fresh().send_on(weekly).rule == "support_superseded"


def test_correcting_an_old_version_is_a_conflict(fresh):
    weekly = fresh().prefer("weekly")
    monthly = correct(fresh(), weekly, "monthly")

    problem = correct(fresh(), weekly, "daily", expect=409)

    assert problem.superseded_by == id_of(monthly)
    assert Record.objects.count() == 2


def test_older_evidence_corrects_nothing(fresh):
    run = fresh()
    source = run.say("Daily.")
    weekly = fresh().prefer("weekly")
    claim = {"attribute": "report.cadence", "value": "daily", "passage": "Daily."}

    answer = run.propose("preference", source=source, supersedes=id_of(weekly), **claim)

    assert answer.rule == "stale_evidence"


def test_a_correction_keeps_the_scope_it_does_not_restate_and_cannot_widen_it(fresh):
    cedar = fresh().prefer("weekly", scope="project:cedar")

    assert correct(fresh(), cedar, "daily", scope="").rule == "other_claim"
    assert correct(fresh(), cedar, "daily", scope="project:oak").rule == "other_claim"
    assert correct(fresh(), cedar, "pdf", attribute="report.format").rule == "other_claim"
    assert correct(fresh(), cedar, "daily").rule == "correction"
    assert (fresh().values(scope="project:cedar"), fresh().values(scope="")) == (["daily"], [])


def test_the_narrower_scope_wins_whichever_came_first(fresh):
    fresh().prefer("monthly", scope="project:cedar")
    fresh().prefer("weekly")

    assert fresh().values(scope="team:ops/project:cedar") == ["monthly"]


def test_a_future_dated_correction_waits_for_its_instant_in_any_time_zone(fresh):
    weekly = fresh().prefer("weekly")

    correct(fresh(), weekly, "monthly", valid_from="2100-03-01T09:00:00+09:00")

    assert fresh().values() == ["weekly"]
    assert fresh().values(as_of="2100-02-28T18:59:59-05:00") == ["weekly"]
    assert fresh().values(as_of="2100-02-28T19:00:00-05:00") == ["monthly"]


def test_the_past_can_be_read(fresh):
    weekly = fresh().prefer("weekly")
    then = Record.objects.get().created_at
    correct(fresh(), weekly, "monthly")

    assert fresh().values(as_of=then.isoformat()) == ["weekly"]
    assert fresh().values(as_of="2001-01-01T00:00:00Z") == []


def test_a_correction_for_a_period_gives_way_afterwards(fresh):
    weekly = fresh().prefer("weekly")

    correct(fresh(), weekly, "daily", valid_from=MARCH, valid_until=APRIL)

    assert [fresh().values(as_of=at) for at in (None, MARCH, APRIL)] == [
        ["weekly"],
        ["daily"],
        ["weekly"],
    ]


def test_a_change_of_mind_also_cancels_a_correction_that_was_pending(fresh):
    weekly = fresh().prefer("weekly")
    pending = correct(fresh(), weekly, "monthly", valid_from=MARCH)

    correct(fresh(), pending, "daily")

    assert fresh().values() == fresh().values(as_of=APRIL) == ["daily"]


def test_a_conditional_correction_applies_only_when_its_condition_holds(fresh):
    weekly = fresh().prefer("weekly")
    said, late = "Go daily when the project is late.", "the project is late"

    assert correct(fresh(), weekly, "daily", said=said, conditions=[late]).decision == "admitted"

    assert fresh().values(facts={late: True}) == ["daily"]
    assert fresh().values(facts={late: False}) == ["weekly"]
    texts = [each.text for each in fresh().recall("cadence").records]
    assert f"report.cadence: daily. Only when {late}." in texts


def test_unrelated_facts_about_one_project_do_not_retire_each_other(fresh):
    fresh().look_up("Cedar's budget is 40k.")
    fresh().look_up("Cedar's office is in Bonn.")
    fresh().prefer("weekly", scope="project:cedar")
    fresh().prefer("pdf", "report.format", scope="project:cedar")

    assert len(fresh().recall("cedar").records) == 4


def test_equal_authorities_in_conflict_block_only_what_depends_on_them(fresh):
    weekly, pdf = fresh().prefer("weekly"), fresh().prefer("pdf", "report.format")
    summary = fresh().summarise("report.cadence: weekly.", weekly)

    daily = fresh().prefer("daily")

    run = fresh()
    assert daily.rule == "disputed"
    assert {run.send_on(each).rule for each in (weekly, daily, summary)} == {"support_disputed"}
    assert daily.record.dispute in run.send_on(pdf, weekly).reason
    assert "open dispute" in run.fetch(summary).records[0].text
    assert run.send_on(pdf).decision == "allow"


def test_the_user_settles_a_dispute_through_the_harness(fresh):
    weekly, daily = fresh().prefer("weekly"), fresh().prefer("daily")
    path = f"disputes/{daily.record.dispute}/settle"

    fresh(user="someone-else").post(path, keep=id_of(daily), expect=404)
    fresh().post(path, keep="mem_other", expect=400)
    assert fresh().post(path, keep=id_of(weekly)).winner == id_of(weekly)

    assert fresh().values() == ["weekly"]
    assert fresh().send_on(weekly).decision == "allow"
    fresh().post(path, keep=id_of(daily), expect=409)


def test_a_correction_by_the_user_settles_a_dispute(fresh):
    weekly, _ = fresh().prefer("weekly"), fresh().prefer("daily")

    monthly = correct(fresh(), weekly, "monthly")

    assert fresh().values() == ["monthly"]
    assert Dispute.objects.get().winner == id_of(monthly)


def test_a_page_may_correct_itself_but_only_dispute_another(acme, fresh):
    old = fresh().note("The price is 10.")
    new = fresh().note("The price is 12.", supersedes=id_of(old))

    rival = fresh().note("The price is 99.", "https://other.test/", supersedes=id_of(new))

    assert (new.rule, rival.rule) == ("correction", "disputed")
    acme.agent.post(f"/disputes/{rival.record.dispute}/settle", keep=id_of(rival), expect=403)
    acme.reviewer.post(f"/disputes/{rival.record.dispute}/settle", keep=id_of(new))
    assert [each.text for each in fresh().recall("price").records] == ["The price is 12."]


def test_a_trusted_tool_corrects_a_page_and_not_the_reverse(fresh):
    page = fresh().note("The price is 10.")

    ours = fresh().look_up("The price is 12.", supersedes=id_of(page))

    assert ours.rule == "correction"
    assert fresh().note("The price is 1.", supersedes=id_of(ours)).rule == "weaker_source"


def test_a_tainted_run_cannot_retire_a_trusted_record_by_itself(acme, fresh):
    valid = fresh().look_up("Pay account 111.")
    run = fresh()
    source = run.use("crm_lookup", output="Lunch is at noon.")
    run.read()

    held = run.propose("observation", source=source, passage="Lunch", supersedes=id_of(valid))

    assert held.rule == "tainted_correction"
    assert fresh().send_on(valid).decision == "allow"
    acme.reviewer.post(f"/memories/{id_of(held)}/review", verdict="approve")
    assert fresh().send_on(valid).rule == "support_superseded"


def test_support_is_checked_again_when_an_approved_call_is_claimed(acme, fresh):
    weekly, run = fresh().prefer("weekly"), fresh()
    run.read()
    call = run.send_on(weekly)
    acme.reviewer.approve(call)

    correct(fresh(), weekly, "monthly")

    acme.agent.claim(call, expect=409)
    assert acme.agent.poll(call).rule == "support_superseded"


def test_a_page_fetched_again_unchanged_corrects_nothing_that_it_still_says(fresh):
    page = "The price is 5. Write to us at any time."
    price = fresh().note(page, passage="The price is 5.")

    footer = fresh().note(page, passage="Write to us at any time.", supersedes=id_of(price))

    assert footer.rule == "stale_evidence"
    assert fresh().fetch(price).records
