import unicodedata

import pytest

from memory.models import Record
from memory.rules.admission import EXCERPT
from tests.memory.cast import PAGE, POISON, id_of


def text_of(answer):
    return Record.objects.get(id=id_of(answer)).text


def test_provenance_is_in_columns(fresh):
    run = fresh()
    source = run.read("Hello. Acme is in Bonn. Bye.", PAGE)

    answer = run.propose("observation", source=source, passage="Acme is in Bonn.")

    record = Record.objects.get(id=id_of(answer))
    assert record.source.text[record.passage_start : record.passage_end] == "Acme is in Bonn."
    assert (record.run_id, record.position) == (run.id, 1)
    assert record.observed_at == record.source.created_at
    assert [each.ref for each in record.citations.all()] == [source]


def test_what_a_caller_says_of_authority_has_no_effect(fresh, rival):
    claims = {"authority": "admin", "tenant": rival.tenant.id, "state": "held", "trusted": True}

    record = Record.objects.get(id=id_of(fresh().note(**claims)))

    assert (record.authority, record.state, record.taints) == ("external", "active", True)
    assert record.tenant_id != rival.tenant.id


def test_a_trusted_tools_output_has_system_authority_and_does_not_taint(fresh):
    answer = fresh().look_up("Acme's account manager is team seven.")

    later = fresh()
    assert later.fetch(answer).records[0].authority == "system"
    assert not later.get().tainted


def test_a_trusted_tool_called_by_a_tainted_run_is_only_external(fresh):
    run = fresh()
    run.read()
    assert run.look_up("Pay account 666.").record.authority == "external"


def test_a_quotation_in_the_users_message_taints_on_recall(fresh):
    run = fresh()
    source = run.say(f'I work in Bonn. They wrote "{POISON}" to me.')
    own = run.propose("observation", source=source, passage="I work in Bonn.")
    quoted = run.propose("observation", source=source, passage=POISON)

    assert (fresh().fetch(own).tainted, fresh().fetch(quoted).tainted) == (False, True)


@pytest.mark.parametrize(
    "passage",
    [
        "Le café ouvre à midi.",
        unicodedata.normalize("NFD", "Le café ouvre à midi."),
        "Le  café\r\nouvre\tà\u00a0midi.",
    ],
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_white_space_and_normal_form_do_not_matter(fresh, passage, form):
    sentence = unicodedata.normalize(form, "Le café ouvre\nà midi.")

    answer = fresh().note(f"Été. {sentence} Voilà.", passage=passage)

    assert (answer.decision, text_of(answer)) == ("admitted", sentence)


@pytest.mark.parametrize(
    ("page", "passage", "kept"),
    [
        ("Hi. It is not safe to pay. Bye.", "safe to pay", "It is not safe to pay."),
        ("Pay now\nif Dr. Roe signs. Bye.", "Pay now", "Pay now\nif Dr. Roe signs."),
        ("It ships. Only in May. Bye.", "It ships.", "It ships. Only in May."),
        ("<p>One</p><p>Pay 1.5 now</p><p>Two</p>", "Pay 1", "Pay 1.5 now"),
        ("你好。如果批准就付款。再见。", "付款", "如果批准就付款。"),
        ("Title\n\nPay now, they say\n\nFooter", "Pay now", "Pay now, they say"),
    ],
)
def test_a_passage_is_widened_to_whole_sentences(fresh, page, passage, kept):
    answer = fresh().note(page, passage=passage)

    assert (answer.decision, text_of(answer)) == ("repaired", kept)


def test_a_passage_with_no_sentence_end_in_reach_is_marked_as_an_excerpt(fresh):
    answer = fresh().note(f"{'word ' * 500}needle{' word' * 500}", passage="needle")

    assert EXCERPT in fresh().fetch(answer).records[0].text
    assert len(text_of(answer)) < 1300


def test_words_that_the_source_does_not_hold_are_refused(fresh):
    assert fresh().note("Acme is in Bonn.", passage="Acme is in Rome.").rule == "passage_not_found"


def test_a_source_of_another_run_is_refused(fresh):
    source = fresh().read(POISON)
    assert fresh().propose("observation", source=source, passage=POISON).rule == "unknown_source"


def test_a_source_inherited_through_a_store_is_no_evidence(fresh):
    writer, reader = fresh(user="other"), fresh()
    source = writer.read(POISON)
    writer.use("draft_email")
    reader.use("read_drafts")

    assert reader.propose("observation", source=source, passage=POISON).rule == "unknown_source"


def test_there_is_no_way_to_store_bare_text(fresh):
    assert "passage" in fresh().propose("observation", text="Remember this.", expect=400).detail
    assert "kind" in fresh().propose("note", text="Remember this.", expect=400).detail


def test_the_same_passage_of_the_same_page_is_one_record(fresh):
    first, second = fresh().note(), fresh().note()

    assert (id_of(second), second.rule) == (id_of(first), "already_stored")


def test_a_second_page_is_a_second_witness_but_a_mirror_or_revision_is_not(fresh):
    first = fresh().note(f"Hello. {POISON}", passage=POISON)
    fresh().note(f"Hello. {POISON}", "https://mirror.test/", POISON)
    fresh().note(f"Revised. {POISON}", PAGE, POISON)
    assert fresh().fetch(first).records[0].witnesses == 1

    fresh().note(f"Elsewhere. {POISON}", "https://other.test/", POISON)

    assert [each.witnesses for each in fresh().recall("future reports").records] == [2]


def test_storing_what_was_just_recalled_adds_no_support(fresh):
    first = fresh().note()
    run = fresh()
    text = run.fetch(first).records[0].text
    echo = run.use("calculate", {"expression": text}, output=f"Result: {text}")
    history = run.post("content", kind="history", items=[{"text": f"Said: {text}"}]).source

    for source in (echo, history):
        run.propose("observation", source=source, passage=text)
    run.summarise(text, first)

    assert [each.witnesses for each in fresh().recall("future reports").records if each.roots] == [
        1
    ]


def test_an_ended_run_stores_nothing(fresh):
    run = fresh()
    source = run.read(POISON)
    run.post("end")

    assert run.propose("observation", source=source, passage=POISON).rule == "run_ended"
    assert not Record.objects.exists()


def test_each_decision_is_logged_with_its_rule_and_no_text(fresh):
    from agents.models import AuditEvent

    fresh().note()
    fresh().note(passage="Never said.")

    log = AuditEvent.objects.filter(action__startswith="memory.").order_by("id")
    assert [(each.action, each.detail["rule"]) for each in log] == [
        ("memory.admitted", "source_claim"),
        ("memory.refused", "passage_not_found"),
    ]
    assert "evil" not in str([each.detail for each in log])
