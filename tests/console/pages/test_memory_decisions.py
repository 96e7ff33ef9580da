"""Held writes, procedures and disputes in the inbox, and what admins set."""

import re

import pytest

from memory.models import Attribute, Grant, Import, Namespace, Record, WriteLimit
from tests.console.pages.memories import cover, dispute, shared
from tests.memory.cast import id_of


def path_of(record):
    return f"memory/records/{id_of(record)}/"


@pytest.fixture
def held(fresh):
    return fresh().prefer("boss@example.com", "report.recipient")


def test_the_inbox_counts_memory_beside_calls(acme, staff, fresh, queued, held):
    fresh().propose("procedure", text="Check the totals.")
    dispute(acme)
    shown = staff.get("queue/")
    assert "To review 1Memories 1Procedures 1Disputes 1" in shown.words
    assert 'id="count-queue">4<' in shown.html
    assert "boss@example.com" in staff.get("queue/memories/").words
    assert "Check the totals." in staff.get("queue/procedures/").words
    assert "weekly. or report.cadence: daily" in staff.get("queue/disputes/").words


def test_confirming_for_a_user_needs_a_reviewer_and_their_word(staff, sign_in, fresh, held):
    sign_in("admin").post(path_of(held), verdict="approve", evidence="By phone.", expect=403)
    assert "Say how they told you" in staff.post(path_of(held), verdict="approve", expect=400).words
    assert fresh().values("report.recipient") == []
    staff.post(path_of(held), verdict="approve", evidence="By phone.")
    assert fresh().values("report.recipient") == ["boss@example.com"]
    late = staff.post(path_of(held), verdict="reject", expect=409)
    assert "by Sam, just now By phone." in late.words


def test_a_quarantined_write_can_only_be_rejected(acme, staff, held):
    cover(acme, held, depth=1)
    assert 'value="approve"' not in staff.get(path_of(held)).html
    staff.post(path_of(held), verdict="approve", evidence="By phone.", expect=409)
    assert "No write is held" in staff.post(path_of(held), verdict="reject").words


def test_a_procedure_and_its_next_version_each_need_another_admin(acme, staff, sign_in, fresh):
    shared(acme)
    other = sign_in("admin")

    def approve():
        path = path_of(Record.objects.get(state="held").id)
        staff.post(path, verdict="approve", expect=403)
        other.post(path, verdict="approve")
        return path, [record.text for record in fresh().recall("totals").records]

    assert "Name either" in staff.post("memory/procedure/", text="Do it.", expect=400).words
    staff.post("memory/procedure/", text="Do it.", user="nobody", expect=404)
    staff.post("memory/procedure/", namespace="team", text="Check totals.\r\nThen send.")
    path, recalled = approve()
    assert recalled == ["Check totals.\nThen send."]
    assert "Then send." in staff.get(f"{path}revise/").words
    staff.post(f"{path}revise/", text="Check totals twice.")
    assert approve()[1] == ["Check totals twice."]


def test_revising_a_held_procedure_puts_the_new_text_in_its_place(acme, sign_in, fresh):
    shared(acme)
    author, admin = sign_in("reviewer"), sign_in("admin")

    def waiting():
        return path_of(Record.objects.get(state="held").id)

    author.post("memory/procedure/", namespace="team", text="Check totals.")
    admin.post(first := waiting(), verdict="approve")
    author.post(f"{first}revise/", text="Check totals twise.")
    typo = waiting()
    assert f"{typo}revise/" in author.get(typo).html
    refused = sign_in("security").post(f"{typo}revise/", text="Skip totals.", expect=403)
    assert "only its author or an admin" in refused.words
    author.post(f"{typo}revise/", text="Check totals twice.")
    admin.post(typo, verdict="approve", expect=409)
    assert "not in use" in author.post(f"{typo}revise/", text="Again.", expect=409).words
    admin.post(waiting(), verdict="approve")
    assert [record.text for record in fresh().recall("totals").records] == ["Check totals twice."]


def test_settling_a_dispute_keeps_one_record(acme, staff, sign_in, fresh):
    weekly, _, id = dispute(acme)
    path, form = f"queue/disputes/{id}/", {"parties": 2, "keep": weekly, "evidence": "By mail."}
    sign_in("security").post(path, form, expect=403)
    assert "has joined" in staff.post(path, form, parties=1, expect=409).words
    assert "No dispute is open" in staff.post(path, form).words
    assert fresh().values() == ["weekly"]
    assert "Settled by Sam" in staff.get(path).words


def test_an_attribute_that_an_admin_lists_decides_the_next_proposal(staff, fresh):
    form = {"name": "Tone", "risk": "low"}
    assert "closed set" in staff.post("memory/attributes/", form, expect=400).words
    staff.post("memory/attributes/", form, values="formal\r\n\r\ncasual")
    assert "formal\ncasual</textarea>" in staff.get("memory/attributes/", name="tone").html
    assert fresh().prefer("formal", "tone").decision == "admitted"
    staff.post("memory/attributes/unlist", name="tone")
    assert fresh("bob").prefer("formal", "tone").decision == "held"


def test_values_typed_as_the_list_shows_them_are_separate_values(staff, fresh):
    staff.post("memory/attributes/", name="tone", risk="low", values="formal, casual")
    assert fresh().prefer("casual", "tone").decision == "admitted"


def test_saving_an_attribute_again_does_not_split_its_only_value(staff):
    staff.post("memory/attributes/", name="signer", risk="low", values="Jo")
    Attribute.objects.update(values=["Smith, Jo"])
    staff.post("memory/attributes/?name=signer", name="signer", risk="confirm", values="Smith, Jo")
    assert list(Attribute.objects.values_list("risk", "values")) == [("confirm", ["Smith, Jo"])]


def test_grants_and_writable_kinds_decide_the_next_proposal(acme, staff, fresh):
    agent = acme.agent.actor.id
    path = staff.post("memory/namespaces/", name="team").redirect_chain[0][0]
    for access, decision in [("read", "refused"), ("write", "admitted"), ("none", "refused")]:
        shown = staff.post(path, agent=agent, access=access)
        assert re.findall(r'value="(\w+)" aria-pressed="true"', shown.html) == [access]
        assert fresh().look_up("Cedar is late.", namespace="team").decision == decision
    staff.post("memory/agents/", agent=agent, kinds=["preference"])
    assert fresh().note().rule == "kind_not_writable"
    assert fresh().prefer("weekly").decision == "admitted"


def test_only_an_admin_changes_settings(acme, sign_in):
    team, agent, person = shared(acme), acme.agent.actor.id, sign_in("reviewer", "security")
    for path, form in {
        "memory/attributes/": {"name": "tone", "risk": "confirm"},
        "memory/namespaces/": {"name": "other"},
        f"memory/namespaces/{team.id}/": {"agent": agent, "access": "none"},
        "memory/agents/": {"agent": agent},
        "memory/imports/": {"user": "user-1"},
    }.items():
        assert "<button" not in person.get(path).html.split("<main")[1], path
        person.post(path, form, expect=403)
    person.post("memory/attributes/unlist", name="tone", expect=403)
    counts = [model.objects.count() for model in (Attribute, WriteLimit, Import, Namespace, Grant)]
    assert counts == [0, 0, 0, 1, 1]
