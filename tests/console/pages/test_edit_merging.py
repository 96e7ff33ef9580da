"""Two reviewers edit one call. The second submits the form as a browser would, whole."""

from html.parser import HTMLParser

import pytest
from playwright.sync_api import expect

from tests.support.cast import MAIL
from tests.support.dispatch import outbox_to
from tests.support.events import EVENT, queue_event

ANN, BOB, CY, SPY = "ann@example.com", "bob@example.com", "cy@example.com", "spy@evil.test"


class Form(HTMLParser):
    """The edit form that a reviewer has open."""

    def __init__(self, person, call):
        super().__init__()
        self.person, self.path = person, f"queue/{call.id}/edit/"
        self.load(person.get(self.path))

    def load(self, page):
        self.page, self.fields, self.name, self.in_text = page, {}, "", False
        self.feed(page.html[page.html.index('id="editor"') :])

    def approve(self, typed=None, expect=200):
        fields = self.fields | {f"arg.{name}": text for name, text in (typed or {}).items()}
        page = self.person.post(self.path, fields, expect, action="approve")
        if expect != 200:
            self.load(page)
        return page

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        self.name, self.in_text = given.get("name", self.name), tag == "textarea"
        unticked = given.get("type") in ("checkbox", "radio") and "checked" not in given
        if tag == "option" and "selected" in given:
            self.fields[self.name] = given["value"]
        elif tag == "input" and "name" in given and not unticked:
            self.fields[self.name] = given.get("value", "on")

    def handle_data(self, data):
        if self.in_text:
            self.fields[self.name], self.in_text = data[1:], False


@pytest.fixture
def race(acme, staff, tainted):
    """Opens Sam's form, lets another reviewer save `theirs`, then submits what Sam `typed`."""
    acme.label("send_email", approvals=2, secret_arguments=["logins.key"])

    def race(start, theirs, typed):
        call = tainted.call("send_email", start)
        form = Form(staff, call)
        acme.reviewer.approve(call, arguments=theirs)
        assert "changed while you were editing" in form.approve(typed, 409).words
        return form, lambda: acme.agent.poll(call).arguments

    return race


@pytest.mark.parametrize(
    ("start", "theirs", "typed", "merged"),
    [
        ([SPY, ANN], [ANN], {"body": "New"}, {"to": [ANN], "body": "New"}),
        (SPY, ANN, {"body": "New"}, {"to": ANN, "body": "New"}),
        ([SPY, ANN, BOB], [ANN, BOB], {"to.1": CY}, {"to": [CY, BOB]}),
        ([SPY, ANN, BOB], [BOB, ANN], {"to.2:remove": "on"}, {"to": [ANN]}),
        ([SPY, ANN], [ANN], {"to.0:remove": "on"}, {"to": [ANN]}),
        ([SPY, ANN], [ANN], {"to:blanks": 2, "to.3": BOB}, {"to": [ANN, BOB]}),
        ([ANN], [ANN, BOB], {"to:blanks": 1, "to.1": CY}, {"to": [ANN, BOB, CY]}),
        ([ANN], [ANN, BOB], {"to:blanks": 1, "to.1": BOB}, {"to": [ANN, BOB]}),
        (SPY, ANN, {"to": ANN}, {"to": ANN}),
        (SPY, [ANN, BOB], {"subject:remove": "on"}, {"to": [ANN, BOB], "subject": None}),
    ],
)
def test_approving_again_keeps_both_reviewers_changes(race, start, theirs, typed, merged):
    form, arguments = race({**MAIL, "to": start}, {**MAIL, "to": theirs}, typed)
    assert "could not be kept" not in form.page.words
    form.approve()
    assert arguments() == {name: value for name, value in (MAIL | merged).items() if value}


def test_nested_values_merge_one_by_one(acme, staff, tainted):
    queue_event(acme, tainted)
    acme.label("book", approvals=2)
    call = tainted.call("book", EVENT)
    form, (first, second) = Form(staff, call), EVENT["guests"]
    theirs = {**EVENT, "guests": [{**first, "optional": True}, second], "room": {"floor": 2}}
    acme.reviewer.approve(call, arguments={**theirs, "budget": 20})
    form.approve({"guests.0.email": ANN, "minutes": "45", "budget": "10.50"}, 409)
    form.approve()
    guests = [{"email": ANN, "optional": True}, second]
    merged = {**theirs, "guests": guests, "minutes": 45, "budget": 20}
    assert acme.agent.poll(call).arguments == merged


def test_each_item_keeps_its_own_secret(race):
    logins = [{"name": name, "key": f"canary-{name}"} for name in ("a", "b", "c")]
    form, arguments = race({"logins": logins}, {"logins": logins[1:]}, {"logins.1.name": "B"})
    assert "canary" not in form.page.html
    form.approve()
    assert arguments() == {"logins": [{"name": "B", "key": "canary-b"}, logins[2]]}


@pytest.mark.parametrize(
    ("typed", "keep", "to"),
    [
        ({"to.0": BOB}, "theirs", [ANN, CY]),
        ({"to.0": BOB}, "mine", [BOB, CY]),
        ({"to.0:remove": "on"}, "theirs", [ANN, CY]),
        ({"to.0:remove": "on"}, "mine", [CY]),
    ],
)
def test_a_value_that_both_changed_waits_for_a_choice(race, typed, keep, to):
    form, arguments = race({**MAIL, "to": [SPY, CY]}, {**MAIL, "to": [ANN, CY]}, typed)
    assert f"Keep theirs: {ANN}" in form.page.words
    form.approve(expect=400)
    assert arguments().to == [ANN, CY]
    form.approve({"to.0:keep": keep})
    assert arguments().to == to


def test_an_open_choice_survives_a_further_version(acme, race):
    form, arguments = race({**MAIL, "to": SPY}, {**MAIL, "to": ANN}, {"to": BOB})
    [call] = acme.reviewer.get("/calls", state="queued").calls
    acme.reviewer.approve(call, arguments={**MAIL, "to": ANN, "body": "Third"})
    form.approve(expect=409)
    form.approve(expect=400)
    form.approve({"to:keep": "mine"})
    assert arguments() == {**MAIL, "to": BOB, "body": "Third"}


@pytest.mark.parametrize(
    ("start", "theirs", "typed"),
    [
        ({"to": [SPY, ANN]}, {"to": [ANN]}, {"to.0": BOB}),
        ({"to": ANN, "cc": SPY}, {"to": ANN}, {"cc": BOB}),
        ({"to": SPY}, {"to": [ANN]}, {"to": BOB}),
        ({"to": [{"at": SPY}]}, {"to": []}, {"to:blanks": 1, "to.1.at": BOB}),
    ],
)
def test_a_change_to_what_is_gone_is_named_and_brings_nothing_back(race, start, theirs, typed):
    form, arguments = race(start, theirs, typed)
    assert BOB in form.page.words.partition("could not be kept")[2]
    form.approve()
    assert arguments() == theirs


def test_the_removed_recipient_gets_no_mail(acme, browse, tainted, smtp_server):
    outbox = outbox_to(acme, smtp_server)
    acme.label("send_email", approvals=2)
    call = tainted.send(to=[SPY, ANN])
    page = browse(f"queue/{call.id}/edit/")
    acme.reviewer.approve(call, arguments={**MAIL, "to": [ANN]})
    page.fill("[name='arg.body']", "\nNew text ")
    expect(page.locator("#changes ins")).to_have_text(["", "New text "])
    page.get_by_role("button", name="Approve with these changes").click()
    expect(page.get_by_role("alert")).to_contain_text("changed while you were editing")
    page.get_by_role("button", name="Approve with these changes").click()
    expect(page.get_by_role("status")).to_contain_text("Approved")
    acme.reviewer.approve(acme.agent.poll(call))
    outbox.deliver(call)
    assert [envelope.rcpt_tos for envelope in smtp_server.envelopes] == [[ANN]]
    assert smtp_server.messages[0].get_content() == "\r\nNew text \r\n"
