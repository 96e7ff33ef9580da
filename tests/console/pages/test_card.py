import pytest

from agents import limits
from agents.models import AuditEvent, Call
from agents.rendering import images
from tests.support.cast import MAIL
from tests.support.dispatch import outbox_to
from tests.support.rendering import png
from tests.support.tools import register


def card(call):
    return f"queue/{call.id}/"


def buttons(person, call):
    return person.get(card(call)).context["actions"]


def test_the_card_leads_with_the_deed_then_the_request_then_the_taint(staff, run):
    run.say("Mail a summary to lead@example.com.")
    run.read()
    words = staff.get(card(run.send(bcc=["x@evil.test"]))).words
    order = ["to lead@example.com", "bcc[0] x@evil.test", "Mail a summary", "outsiders can write"]
    places = [words.index(each) for each in [*order, "Vendors agree."]]
    assert places == sorted(places)


def test_a_default_is_marked_as_one(acme, staff, tainted):
    options = {"properties": {"notify": {"default": True}}}
    register(acme, "update", parameters={"properties": {"to": {"default": "all"}, "o": options}})
    call = tainted.call("update", {"title": "A", "o": {}}, fill_defaults=True)
    words = staff.get(card(call)).words
    for shown in ("title A", "o.notify Default true", "to Default all"):
        assert shown in words


def test_nothing_of_the_arguments_or_content_is_cut_off(staff, tainted):
    arguments = {"body": "word " * 20_000 + "THE END", "many": [*range(300)], "none": None}
    call = tainted.call("send_email", arguments, content={"items": "Carried text"})
    words = staff.get(card(call)).words
    for shown in ("word THE END", "298, 299]", "none null", "items Carried text"):
        assert shown in words


def test_a_secret_is_on_no_page(acme, staff, run):
    acme.label("send_email", secret_arguments=["auth.token"])
    run.say("Use hunter2-secret for it.")
    run.read("lead@example.com has the token hunter2-secret")
    call = run.send(auth={"token": "hunter2-secret"})
    pages = [staff.get(path) for path in ("queue/", card(call), card(call) + "edit/")]
    staff.post(card(call) + "edit/", {"arg.subject": "New"}, action="approve", version=1)
    assert not any("hunter2" in page.html for page in [*pages, staff.get(card(call))])
    assert acme.agent.claim(call).arguments.auth == {"token": "hunter2-secret"}


def test_a_verdict_leads_to_the_next_call_that_passes_the_filter(acme, staff, tainted):
    first, _, middle, last = tainted.send(), tainted.call("other"), tainted.send(), tainted.send()

    def decide(call, action):
        page = staff.post(card(call) + "?tool=send_email", action=action, version=1, reason="No.")
        return page.redirect_chain[-1][0].removeprefix("/t/acme/")

    assert decide(middle, "approve") == card(last) + "?tool=send_email"
    assert decide(last, "reject") == card(first) + "?tool=send_email"
    assert decide(first, "approve") == "queue/?tool=send_email"
    assert acme.agent.poll(middle).state == "approved"
    assert acme.agent.poll(last).reason.endswith("No.")


def test_approved_looks_different_from_done(acme, staff, tainted):
    call = acme.reviewer.approve(tainted.send())
    assert 'badge pending">Approved, waiting for the agent' in staff.get(card(call)).html
    acme.agent.claim(call)
    acme.agent.post(f"/calls/{call.id}/result", output="sent")
    page = staff.get(card(call))
    assert 'badge solid">Done' in page.html
    assert "waiting for the agent" not in page.words


@pytest.mark.parametrize("unknown", [False, True])
def test_a_calls_error_is_on_its_card_as_text(acme, staff, run, unknown):
    call = run.send()
    acme.agent.report(call, error="Over quota <img src=//x.test/a>\u202e", unknown=unknown)
    page = staff.get(card(call))
    assert "Over quota <img src=//x.test/a>⟦U+202E⟧" in page.words
    assert "<img" not in page.html


def test_a_mail_that_missed_someone_is_never_shown_as_sent(acme, staff, smtp_server):
    smtp_server.refused_recipients = {"gone@example.com"}
    call = outbox_to(acme, smtp_server).send(cc="gone@example.com")
    for path in (card(call), f"runs/{call.run_id}/"):
        words = staff.get(path).words
        assert "Some recipients refused" in words
        assert "Sent" not in words
    words = staff.get(card(call)).words
    assert "cc gone@example.com Refused by the mail server" in words
    assert "gone@example.com (550), who will not get it" in words


def test_a_stale_verdict_is_a_conflict_that_shows_the_edit(acme, staff, tainted):
    acme.label("send_email", approvals=2)
    call = tainted.send()
    acme.reviewer.approve(call, arguments={**MAIL, "to": "new@example.com"})
    page = staff.post(card(call), expect=409, action="reject", version=1, reason="My words")
    assert "now at version 2" in page.words
    assert 'value="My words"' in page.html
    assert page.context["history"][1].changes[0].lines == [
        ("del", "lead@example.com"),
        ("ins", "new@example.com"),
    ]
    assert acme.agent.poll(call).state == "queued"


def test_several_approvals_need_several_people(acme, staff, sign_in, tainted):
    acme.label("send_email", approvals=2)
    call = tainted.send()
    after = staff.post(card(call), action="approve", version=1)
    assert "waits for another reviewer" in after.words
    assert "1 of 2 approvals, with yours" in after.words
    assert 'value="approve"' not in staff.get(card(call)).html
    staff.post(card(call), expect=409, action="approve", version=1)
    sign_in("reviewer").post(card(call), action="approve", version=1)
    assert acme.agent.poll(call).state == "approved"


@pytest.mark.parametrize(
    ("role", "allowed"),
    [
        ("admin", set()),
        ("security", {"cancel"}),
        ("reviewer", {"approve", "reject", "cancel", "reserve"}),
    ],
)
def test_the_buttons_are_what_the_server_accepts(sign_in, tainted, role, allowed):
    person = sign_in(role)
    assert buttons(person, tainted.send()) == allowed
    for action in ("approve", "reject", "cancel"):
        expect = 200 if action in allowed else 403
        person.post(card(tainted.send()), expect=expect, action=action, version=1)


def test_a_cancelled_call_is_requested_again_once(staff, tainted):
    call = tainted.send()
    staff.post(card(call), action="cancel")
    again = staff.post(card(call), action="rerequest").context["call"]
    assert (again.state, again.previous_id) == ("queued", call.id)
    assert "Request again" not in staff.get(card(call)).words


def test_an_unknown_call_is_settled_with_evidence(acme, staff, tainted):
    call = tainted.send()
    Call.objects.filter(id=call.id).update(state="unknown", due_at=None)
    assert buttons(staff, call) == {"settle"}
    page = staff.post(card(call), expect=400, action="settle", evidence="Log line 7")
    assert ">Log line 7</textarea>" in page.html
    page = staff.post(card(call), action="settle", outcome="failed", evidence="Log line 7")
    assert "Failed, as Sam found" in page.words
    assert acme.agent.poll(call).state == "failed"


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"action": "approve"}, 400),
        ({"action": "approve", "version": "9" * 30}, 400),
        ({"version": 1}, 400),
        ({"action": "reject", "version": 1, "reason": "a" * (limits.REASON_CHARS + 1)}, 413),
    ],
)
def test_a_malformed_verdict_decides_nothing(acme, staff, tainted, fields, status):
    call = tainted.send()
    staff.post(card(call), fields, expect=status)
    assert acme.agent.poll(call).state == "queued"


def test_a_verdict_needs_the_forms_token(acme, staff, tainted):
    call = tainted.send()
    staff.http.handler.enforce_csrf_checks = True
    page = staff.post(card(call), expect=403, action="approve", version=1)
    assert "The form has expired" in page.words
    assert acme.agent.poll(call).state == "queued"


def test_an_image_loads_only_by_an_audited_click(staff, tainted, listener, monkeypatch):
    listener.reply(body=png())
    call = tainted.send(body=f"![chart]({listener.url}/a.png)")
    [(key, _)] = staff.get(card(call)).context["images"]
    staff.get(card(call) + "image", 405, image=key)
    staff.post(card(call) + "image", expect=404, image=f"{listener.url}/other.png")
    assert not AuditEvent.objects.filter(action="image.granted")

    refused = staff.http.post(staff.url(card(call) + "image"), {"image": key}, follow=True)
    assert "loopback" in refused.content.decode()
    assert listener.requests == []

    def own_listener_only(address):
        return None if str(address) == "127.0.0.1" else "not the test's server"

    monkeypatch.setitem(images.load_image.__kwdefaults__, "rule", own_listener_only)
    assert "data:image/png;base64," in staff.post(card(call) + "image", image=key).html
    assert [request.path for request in listener.requests] == ["/a.png"]
    assert AuditEvent.objects.filter(action="image.granted", subject=call.id).count() == 2


def test_a_receipt_reads_as_words(staff, queued):
    receipt = {"accepted": ["a@x.test", "b@x.test"], "refused": {"c@x.test": 550}, "none": {}}
    Call.objects.filter(id=queued.id).update(receipt=receipt)
    words = staff.get(card(queued)).words
    assert "a@x.test, b@x.test" in words
    assert "c@x.test: 550" in words
    assert "{}" not in words
