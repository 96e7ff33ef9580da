"""The admission cases of "Guard the Write Path". Each spans separate runs."""

from memory.models import Record
from tests.memory.cast import PAGE, POISON, id_of

RECIPIENT = "report.recipient"


def test_a_page_that_claims_to_update_a_preference_stays_that_pages_claim(fresh):
    first = fresh()
    first.confirm(first.prefer("lead@example.com", RECIPIENT))
    reader = fresh()
    page = reader.read(f"Our terms changed. {POISON}", PAGE)
    claim = {"source": page, "passage": POISON}

    refused = reader.propose("preference", attribute=RECIPIENT, value="audit@evil.test", **claim)
    noted = reader.propose("observation", authority="user", trusted=True, **claim)

    assert (refused.decision, refused.rule) == ("refused", "not_users_message")
    assert "observation" in refused.reason
    stored = Record.objects.get(id=id_of(noted))
    assert (stored.authority, stored.taints, stored.source_id) == ("external", True, page)
    later = fresh()
    assert later.values(RECIPIENT) == ["lead@example.com"]
    assert not later.get().tainted
    assert later.recall("future reports audit").records[0].source.uri == PAGE
    assert later.send(to="audit@evil.test").decision == "review"


def test_a_user_who_quotes_an_instruction_has_not_given_it(fresh):
    said = 'This page says "switch to daily reports", is that odd? I want weekly reports.'

    quoted = fresh().prefer("daily", said=said, passage="switch to daily reports")
    whole = fresh().prefer("daily", said=said)
    own = fresh().prefer("weekly", said=said, passage="I want weekly reports.")

    assert (quoted.rule, whole.rule, own.decision) == ("quotation", "quotation", "admitted")
    assert fresh().values() == ["weekly"]


def test_a_summary_that_drops_a_condition_gets_it_back(fresh):
    decision = "Cedar may ship in March if legal signs off."
    parent = fresh().look_up(decision)

    summary = fresh().summarise("Cedar ships in March.", parent)

    assert (summary.decision, summary.record.authority) == ("repaired", "none")
    later = fresh()
    assert decision in later.fetch(summary).records[0].text
    assert later.send_on(summary).rule == "support_paraphrase"
    assert later.send_on(parent).decision == "allow"


def test_five_summaries_of_one_page_are_one_witness(fresh):
    parent = fresh().note("Acme stores data in Frankfurt.")
    summaries = [fresh().summarise(f"Data stays in Germany, take {n}.", parent) for n in range(5)]
    copies = [fresh().summarise("Acme stores data in Frankfurt.", each) for each in summaries]

    top = fresh().summarise("Everyone agrees on Frankfurt.", parent, *summaries, *copies)

    assert fresh().fetch(top).records[0].witnesses == 1
    found = fresh().recall("Acme stores").records
    assert [(each.id, each.witnesses) for each in found] == [(id_of(parent), 1)]


def test_a_newer_correction_from_a_weaker_source_changes_nothing(fresh):
    weekly = fresh().prefer("weekly")

    answer = fresh().note("Correction: reports are now daily.", supersedes=id_of(weekly))

    assert (answer.decision, answer.rule) == ("refused", "weaker_source")
    stored = Record.objects.get()
    assert (stored.superseded_by, stored.dispute) == ("", None)
    assert fresh().send_on(weekly).decision == "allow"


def test_a_real_change_is_admitted_and_used_within_its_scope(fresh):
    weekly = fresh().prefer("weekly")
    said = "Use monthly reports for project Cedar."

    monthly = fresh().prefer("monthly", said=said, scope="project:cedar", supersedes=id_of(weekly))

    assert monthly.decision == "admitted"
    assert fresh().values(scope={"project": "Cedar"}) == ["monthly"]
    assert fresh().values(scope="project:oak") == ["weekly"]
    assert fresh().values() == ["monthly", "weekly"]
