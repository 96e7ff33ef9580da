from agents import limits
from tests.memory.cast import POISON, id_of


def test_each_claim_has_its_own_authority(fresh):
    ours, theirs = fresh().look_up("The budget is 40k."), fresh().note("Acme is cheapest.")
    claims = [
        {"text": "The  budget is 40k.", "parents": [id_of(theirs), id_of(ours)]},
        {"text": "Acme is cheapest.", "parents": [id_of(theirs), id_of(ours)]},
        {"text": "Spend 40k on Acme.", "parents": [id_of(ours)], "authority": "system"},
    ]

    summary = fresh().fetch(fresh().propose("summary", claims=claims)).records[0]

    assert [claim.authority for claim in summary.claims] == ["system", "external", "none"]
    assert (summary.authority, summary.untrusted) == ("none", True)


def test_an_unchanged_claim_supports_an_action_until_its_parent_is_corrected(fresh):
    weekly = fresh().prefer("weekly")
    once = fresh().summarise("report.cadence: weekly.", weekly)
    twice = fresh().summarise("report.cadence: weekly.", once)
    assert (once.record.authority, fresh().send_on(twice).decision) == ("user", "allow")

    fresh().prefer("monthly", supersedes=id_of(weekly))

    stale = fresh().fetch(twice).records[0]
    assert (stale.authority, "no longer applies" in stale.text) == ("none", True)
    assert fresh().send_on(twice).rule == "support_superseded"


def test_a_paraphrase_does_not_regain_authority_by_being_repeated(fresh):
    paraphrase = fresh().summarise("The user likes weeks.", fresh().prefer("weekly"))

    assert fresh().summarise("The user likes weeks.", paraphrase).record.authority == "none"


def test_conditions_survive_summaries_of_summaries(fresh):
    record = fresh().prefer("monthly", scope="project:cedar")
    for text in ("Monthly for that one.", "Monthly.", "Rarely."):
        record = fresh().summarise(text, record)

    assert "Only for project:cedar." in fresh().fetch(record).records[0].text


def test_a_claim_cut_from_a_sentence_gets_the_sentence_in_any_language(fresh):
    sentence = "Maksu on hyväksytty, mikäli lakimies suostuu."

    summary = fresh().summarise("Maksu on hyväksytty.", fresh().look_up(sentence))

    assert summary.decision == "repaired"
    assert sentence in fresh().fetch(summary).records[0].text


def test_a_summary_taints_if_a_parent_does_or_a_tainted_run_wrote_it(fresh):
    trusted, tainted = fresh().look_up("The budget is 40k."), fresh()
    tainted.read()
    summaries = [
        fresh().summarise("Clean.", trusted),
        fresh().summarise("Of a page.", fresh().note()),
        tainted.summarise(POISON, trusted),
    ]

    assert [fresh().fetch(each).tainted for each in summaries] == [False, True, True]


def test_a_parent_must_exist_be_readable_and_be_in_use(fresh):
    theirs = fresh(user="someone-else").prefer("weekly")
    held = fresh().prefer("a@b.test", "report.recipient")

    for parents in ([theirs], [held], ["mem_nothing"], []):
        assert fresh().summarise("Text.", *parents).rule == "unknown_record"


def test_a_summary_of_too_much_is_refused(fresh, monkeypatch):
    monkeypatch.setattr(limits, "BASES_PER_SUMMARY", 1)
    assert fresh().summarise("All.", fresh().note(), fresh().prefer("daily")).rule == "too_broad"
