import pytest

from agents import audiences
from agents.gate.audience import Named
from agents.models import Agent
from tests.console.pages.filling import form_on
from tests.support.pages import refused

NEW, HR = "tools/audiences/new/", "tools/audiences/named/hr/"


def members(acme, name="hr"):
    return audiences.named_in(acme.tenant.id)[name].members


def save(acme, name, *entries):
    audiences.save(actor=acme.operator, audiences={name: Named(entries)})


@pytest.mark.parametrize(
    "pasted",
    [
        "ana@a.test\r\nbo@b.test\r\n\r\nANA@a.test",
        "ana@a.test, bo@b.test,",
        "Ana Diaz <ana@a.test>; bo van dam <bo@b.test>",
        '"Diaz, Ana" <ana@a.test>, "bo@old.test" <bo@b.test>',
        "Staff, Ana <ana@a.test>; Li, Bo J. <mailto:bo@b.test>",
        "Ana Diaz\tana@a.test\n李波,bo@b.test",
        "ana@a.test (Sales) 'bo@b.test'",
    ],
)
def test_addresses_are_taken_as_people_have_them(acme, staff, pasted):
    save(acme, "staff", "*@a.test")
    staff.post(NEW, name="hr", members=pasted)
    assert members(acme) == ("ana@a.test", "bo@b.test")


def test_odd_members_survive_opening_and_saving_the_form(acme, staff):
    odd = ("user:U-1", 'user:Diaz, "Ana" <a@a.test>', "'a@a.test", "*@a.test", "user")
    save(acme, "hr", *odd)
    form_on(staff.get(HR), "Save").send()
    assert members(acme) == odd


def test_ten_thousand_addresses_are_saved_and_merged_with_a_colleagues_change(acme, staff):
    many = [f"p{number}@acme.test" for number in range(10_000)]
    pasted = "; ".join(f"A Person <{each}>" for each in many)
    assert "with 10,000 entries" in staff.post(NEW, name="hr", members=pasted).words
    form = form_on(staff.get(HR), "Save")
    save(acme, "hr", *many[1:])
    page = refused(form, members="\n".join(many[:-1]))
    assert "Members p0@acme.test, 9,999 unchanged" in page.words
    form_on(page, "Save").send()
    assert members(acme) == tuple(many[1:-1])


@pytest.mark.parametrize(
    ("sent", "error"),
    [
        ({"members": "ana@a.test, Bo.b.test"}, "name of an audience: 'bo.b.test'"),
        ({"members": "staf"}, "Did you mean staff?"),
        ({"name": "staff"}, "the name of another audience"),
        ({"name": "public"}, "reserved"),
        ({"address": "*@a.test"}, "must be one address"),
    ],
)
def test_a_wrong_audience_is_refused_and_what_was_typed_is_kept(acme, staff, sent, error):
    save(acme, "staff", "*@a.test")
    sent = {"name": "hr", "members": "Ana <ana@a.test>", **sent}
    page = staff.post(NEW, sent, expect=400)
    assert error in page.words
    assert form_on(page, "Save")["members"] == sent["members"]
    assert audiences.named_in(acme.tenant.id) == {"staff": Named(("*@a.test",))}


def test_an_audience_shows_what_names_it_and_is_deleted_once_nothing_does(acme, staff):
    save(acme, "hr", "hana@acme.test")
    save(acme, "staff", "hr")
    acme.label("pay", audience=["hr"])
    assert "hr hana@acme.test pay and the audience staff" in staff.get("tools/audiences/").words
    assert "still named by the tool pay" in staff.post(f"{HR}delete", expect=409).words
    acme.label("pay", audience=["user"])
    save(acme, "staff")
    form_on(staff.get(HR), "Delete").send()
    staff.get(HR, 404)


def test_an_admin_marks_an_agent_unattended_and_back(acme, staff):
    for button, unattended in (("Mark unattended", True), ("Mark attended", False)):
        form_on(staff.get("runs/agents/", id=acme.agent.actor.id), button).send()
        assert Agent.objects.get(id=acme.agent.actor.id).unattended is unattended
