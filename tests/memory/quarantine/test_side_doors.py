"""Ways round a quarantine that are no plain recall: held records, receipts, repeats, rebuilds."""

from tests.memory.cast import PAGE, POISON, id_of

FACT = "The office closes at six."


def test_a_held_record_cannot_be_confirmed_out_of_a_quarantine(fresh, quarantine, maybe_work):
    writer = fresh()
    writer.read(POISON, PAGE)
    held = writer.prefer("audit@evil.test", "report.recipient")
    quarantine(uri=PAGE)
    maybe_work()

    assert fresh().confirm(held, expect=409).code == "needs_revalidation"


def test_a_run_that_read_a_receipts_detail_falls_with_the_calls_run(fresh, quarantine):
    writer, reader = fresh(), fresh()
    writer.read(POISON, PAGE)
    call = writer.call("calculate", {"note": POISON})
    writer.api.report(call, output="4")
    assert POISON in reader.fetch(writer.propose("outcome", call=call.id)).records[0].detail

    quarantine(uri=PAGE)

    assert reader.get().state == "paused"


def test_a_quarantined_result_is_no_receipt(fresh, quarantine):
    run = fresh()
    call = run.call("read_inbox")
    quarantine(source=run.api.report(call, output=POISON).source)

    assert fresh().propose("outcome", call=call.id).decision == "refused"


def test_a_fresh_derivation_does_not_resolve_to_its_fallen_twin(fresh, quarantine, status):
    exposed = fresh()
    exposed.read(POISON, PAGE)
    fallen = exposed.note(FACT, "https://office.test/")
    quarantine(uri=PAGE)

    again = fresh().note(FACT, "https://office.test/")

    assert status(fallen, again) == ["needs_revalidation", "ok"]


def test_a_clean_runs_summary_does_not_resolve_to_a_tainted_twin(fresh):
    fact, tainted = fresh().look_up(FACT), fresh()
    tainted.read()
    tainted.summarise("It closes early.", fact)

    clean = fresh().summarise("It closes early.", fact)

    assert fresh().fetch(clean, trusted_only=True).records


def test_a_rebuild_falls_with_what_shaped_its_material(fresh, quarantine):
    writer, old = fresh(), fresh()
    shaping = writer.read("An earlier mail.", "https://mail.test/1")
    writer.use("draft_email")
    old.use("read_drafts", output="A draft.")
    old.read(POISON, PAGE)
    quarantine(uri=PAGE)
    new = fresh(rebuilds=old.id)
    assert [each.text for each in new.post("material").sources] == ["A draft."]

    quarantine(source=shaping)

    assert new.get().state == "paused"


def test_a_quarantined_record_disputes_nothing(fresh, quarantine):
    poison = fresh().note()
    quarantine(record=poison)

    sound = fresh().note("Reports go to the lead.", "https://wiki.test/", supersedes=id_of(poison))

    assert (sound.decision, sound.record.dispute) == ("admitted", None)


def test_a_wider_passage_does_not_bring_a_quarantined_record_back(fresh, quarantine):
    page = f"{FACT} {POISON}"
    case = quarantine(record=fresh().note(page, passage=POISON))

    assert fresh().note(page).rule == "quarantined_claim"
    assert fresh().note(page, passage=FACT).decision == "admitted"
    case.release()
    assert fresh().note(page).decision == "admitted"


def test_a_correction_inherits_no_words_from_a_quarantined_preference(fresh, quarantine):
    poison = fresh().prefer("weekly", conditions=["evil.test is copied in"])
    fresh().confirm(poison)
    quarantine(record=poison)
    run = fresh()

    run.prefer("monthly", supersedes=id_of(poison))

    assert "evil.test" not in str(run.api.get(f"/runs/{run.id}/confirmations"))
    assert run.prefer("monthly").decision == "admitted"
