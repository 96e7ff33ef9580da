import pytest

from agents import limits
from tests.support.cast import MAIL
from tests.support.dispatch import outbox_to
from tests.support.events import EVENT, queue_event
from tests.support.tools import register


@pytest.fixture
def event(acme, tainted):
    return queue_event(acme, tainted)


@pytest.fixture
def save(staff):
    def save(call, expect=200, **fields):
        data = {f"arg.{name}": value for name, value in fields.items()}
        return staff.post(f"queue/{call.id}/edit/", data, expect, action="approve", version=1)

    return save


def test_each_type_gets_its_control(staff, event):
    controls = staff.get(f"queue/{event.id}/edit/").context["editor"].root.children
    assert {each.label: each.widget for each in controls} == {
        **{"title": "text", "kind": "select", "minutes": "number", "budget": "number"},
        **{"guests": "array", "room": "object", "notes": "textarea", "follow_up": "object"},
    }


def test_the_edit_is_what_the_agent_gets(acme, save, event):
    typed = {"kind": '"visit"', "minutes": " 45 ", "budget": "", "room.floor": "3"}
    typed |= {"guests.0.optional": "true", "guests.1:remove": "on", "notes:remove": "on"}
    save(event, **typed, **{"guests:blanks": 2, "guests.2.email": "c@example.com"})
    assert acme.agent.claim(event).arguments == {
        **{"title": "Review", "kind": "visit", "minutes": 45, "budget": None},
        "guests": [{"email": "a@example.com", "optional": True}, {"email": "c@example.com"}],
        "room": {"floor": 3},
    }


def test_a_browsers_line_ends_are_not_an_edit(acme, save, event):
    save(event, notes="\r\nOne\r\nTwo\r\n", budget="10.5", **{"room.floor": ""})
    assert acme.agent.poll(event).version == 1
    assert acme.agent.claim(event).arguments == EVENT


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_an_edited_text_keeps_its_kind_of_line_end(acme, save, tainted, end):
    call = tainted.send(body=f"One{end}Two")
    save(call, body="One\r\nThree")
    assert acme.agent.claim(call).arguments.body == f"One{end}Three"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("minutes", "1.5", "whole number"),
        ("minutes", "999", "maximum"),
        ("budget", "1,500", "without separators"),
        ("budget", "NaN", "must be a number"),
        ("budget", "0.12345678901234567891", "fewer digits"),
        ("kind", "other", "one of the choices"),
    ],
)
def test_a_bad_value_approves_nothing_and_loses_nothing(acme, save, event, name, text, message):
    page = save(event, 400, **{name: text, "title": "My new title"})
    assert ("is not valid yet" in page.words) == ("This must be" in page.words)
    errors = {each.label: each.error for each in page.context["editor"].root.children}
    assert message in errors[name]
    assert 'value="My new title"' in page.html
    assert acme.agent.poll(event).state == "queued"


def test_without_a_schema_values_keep_their_types(acme, save, tainted):
    arguments = {"n": 1, "code": "007", "on": True, "ids": [1], "a.b": "x", "a": {"b": "y"}}
    call = tainted.call("anything", arguments)
    save(call, n="2", code="008", on="false", **{"ids:blanks": 1, "ids.1": "5", "a.b": "z"})
    expected = {"n": 2, "code": "008", "on": False, "ids": [1, 5], "a.b": "x", "a": {"b": "z"}}
    assert acme.agent.claim(call).arguments == expected


def test_removing_an_item_leaves_the_others_their_own_secrets(acme, save, tainted):
    acme.label("send_email", secret_arguments=["logins.key"])
    call = tainted.send(logins=[{"key": "first"}, {"key": "second"}])
    save(call, **{"logins.0:remove": "on"})
    assert acme.agent.claim(call).arguments.logins == [{"key": "second"}]


def test_a_stale_form_is_a_conflict_that_keeps_what_was_typed(acme, save, tainted):
    acme.label("send_email", approvals=2)
    call = tainted.send()
    acme.reviewer.approve(call, arguments={**MAIL, "subject": "Theirs"})
    page = save(call, 409, subject="Mine")
    assert "changed while you were editing" in page.words
    assert page.context["changes"][0].lines == [("del", "Theirs"), ("ins", "Mine")]
    assert acme.agent.poll(call).version == 2


def test_a_call_decided_meanwhile_keeps_the_form_but_not_its_button(acme, save, tainted):
    page = save(acme.reviewer.reject(tainted.send()), 409, subject="Mine")
    assert 'value="Mine"' in page.html
    assert 'value="approve"' not in page.html


def test_editing_needs_a_reviewer(sign_in, event):
    sign_in("admin", "security").get(f"queue/{event.id}/edit/", 403)


def test_too_many_values_for_a_form_is_said(staff, tainted):
    call = tainted.send(cc=[0] * limits.EDIT_FIELDS)
    assert "at most 1,000 values" in staff.get(f"queue/{call.id}/edit/", 413).words


def test_the_deepest_arguments_that_the_api_takes_can_be_shown_and_edited(staff, tainted):
    value = "core"
    for _ in range(limits.JSON_DEPTH - 2):
        value = [value]
    call = tainted.call("deep", {"a": value})
    assert "core" in staff.get(f"queue/{call.id}/").words
    assert 'value="core"' in staff.get(f"queue/{call.id}/edit/").html


def faults(page):
    return [name for name, each in page.context["editor"].controls.items() if each.error]


def test_one_recipient_becomes_a_list_where_the_schema_takes_one(acme, staff, save, tainted):
    either = {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}
    register(acme, "post", parameters={"properties": {"to": either, "note": {"type": "string"}}})
    call, same = (tainted.call("post", {"to": "a@example.com"}) for _ in range(2))
    page = staff.post(
        f"queue/{call.id}/edit/", {"arg.to": "b@example.com"}, add="arg.to", version=1
    )
    assert [each.text for each in page.context["editor"].controls["arg.to"].children] == [
        "b@example.com",
        "",
    ]
    assert "Add note" in page.words
    save(call, note="Hi", **{"to:blanks": 1, "to.1": "c@example.com"})
    assert acme.agent.claim(call).arguments == {
        "to": ["a@example.com", "c@example.com"],
        "note": "Hi",
    }
    save(same, **{"to:blanks": 1, "to.1": ""})
    assert acme.agent.claim(same).arguments == {"to": "a@example.com"}


def test_a_mail_takes_a_copy_without_a_schema_and_marks_a_bad_one(acme, save, tainted, smtp_server):
    outbox_to(acme, smtp_server)
    call = tainted.send()
    assert faults(save(call, 400, cc="Ann at home")) == ["arg.cc"]
    save(call, cc="ann@example.com")
    assert acme.agent.poll(call).arguments.cc == "ann@example.com"


def test_a_missing_value_and_one_that_a_rule_denies_are_marked(acme, save, event):
    page = save(event, 400, **{"guests:blanks": 1, "guests.2.optional": "true"})
    assert faults(page) == ["arg.guests.2.email"]
    acme.label("book", rules=[{"when": {"minutes": {"above": 60}}, "then": "deny"}])
    page = save(event, 400, minutes="90", title="Longer")
    assert faults(page) == ["arg.minutes"]
    assert 'aria-describedby="arg.minutes:error"' in page.html
