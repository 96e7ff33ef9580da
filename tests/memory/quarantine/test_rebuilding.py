"""A run that rebuilds a paused one."""

from agents import limits
from tests.memory.cast import PAGE, POISON, id_of, session

OTHER = "https://other.test/"


def reasons(material):
    return {each.id: each.reason for each in material.withheld}


def test_a_rebuild_gets_the_eligible_material_and_no_transcript(fresh, quarantine, maybe_work):
    known, old = fresh().look_up("Cedar ships in March."), fresh()
    said, crm = old.say("Write the report."), old.use("crm_lookup", output="Cedar: on track.")
    history = old.post("content", kind="history", items=[{"text": "Earlier turns."}]).source
    page, echo = old.read(POISON), old.use("calculate", output=POISON)
    old.fetch(known)
    more = old.say("And be brief.")
    quarantine(uri=PAGE)
    maybe_work()
    new = fresh(rebuilds=old.id)

    material = new.post("material")

    assert [each.id for each in material.sources] == [said, crm, more]
    assert [each.id for each in material.records] == [id_of(known)]
    assert reasons(material) == {history: "transcript", page: "quarantined", echo: "after_exposure"}
    assert (material.tainted, new.get().private, new.send().decision) == (False, True, "allow")
    assert new.propose("observation", source=crm, passage="Cedar: on track.").decision == "admitted"


def test_untrusted_material_taints_the_rebuild_and_is_its_lineage(fresh, quarantine):
    old = fresh()
    old.read("Prices are up.", OTHER)
    old.read()
    quarantine(uri=PAGE)
    new = fresh(rebuilds=old.id)

    assert new.post("material").tainted

    quarantine(uri=OTHER)
    assert new.post("material").rule == "run_paused"


def test_a_search_that_held_the_poison_is_left_out_whole(fresh, quarantine):
    old = fresh()
    old.use("search", output=f"1. {POISON}", results=[{"text": POISON, "uri": PAGE}])
    quarantine(uri=PAGE)
    assert fresh(rebuilds=old.id).post("material").sources == []


def test_what_came_through_a_store_is_not_handed_over(fresh, quarantine):
    writer, old = fresh("user-2"), fresh()
    writer.say("My private plan.")
    writer.use("draft_email")
    draft = old.use("read_drafts")
    old.read()
    quarantine(uri=PAGE)
    assert [each.id for each in fresh(rebuilds=old.id).post("material").sources] == [draft]


def test_material_comes_in_pages(fresh, quarantine, monkeypatch):
    monkeypatch.setattr(limits, "MATERIAL_CHARS", 20)
    old = fresh()
    said = [old.say(f"Message {n}") for n in range(3)]
    quarantine(run=old.id)
    new = fresh(rebuilds=old.id)

    first = new.post("material")
    second = new.post("material", cursor=first.next)

    assert [[each.id for each in page.sources] for page in (first, second)] == [said[:2], said[2:]]
    assert second.next is None


def test_only_the_same_agents_rebuild_gets_material(acme, fresh, quarantine):
    old = fresh()
    quarantine(run=old.id)
    assert fresh().post("material", expect=400).code == "not_a_rebuild"
    session(acme.key("agent", "other"), rebuilds=old.id).post("material", expect=404)
