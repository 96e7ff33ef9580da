"""What a mail's arguments may be, and that they arrive as they were approved."""

import email
import email.policy

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from agents.mail.message import Mail, Unsendable
from tests.support.cast import MAIL

TRICKS = [
    ("to", "lead@example.com\r\nBcc: spy@evil.test"),
    ("to", "lead@example.com\n"),
    ("to", "lead@example.com, spy@evil.test"),
    ("to", "lead@example.com <spy@evil.test>"),
    ("to", '"lead@example.com" <spy@evil.test>'),
    ("to", "spy@evil.test(lead@example.com)"),
    ("to", "team: lead@example.com, spy@evil.test;"),
    ("to", '"spy@evil.test"@example.com'),
    ("to", "spy%evil.test@example.com"),
    ("to", "evil.test!spy@example.com"),
    ("to", "@evil.test:lead@example.com"),
    ("to", "=?utf-8?q?spy=40evil.test=3e?=@example.com"),
    ("to", "lead@exаmple.com"),
    ("to", "lead@example.com> NOTIFY=SUCCESS"),
    ("to", "lead@intranet"),
    ("to", []),
    ("to", [f"p{n}@example.com" for n in range(101)]),
    ("cc", [["spy@evil.test"]]),
    ("bcc", {"address": "spy@evil.test"}),
    ("subject", "Hi\r\nBcc: spy@evil.test"),
    ("subject", "Hi\u2028Bcc: spy@evil.test"),
    ("subject", "Hi\x85Bcc: spy@evil.test"),
    ("subject", "=?utf-8?q?Hi=0D=0ABcc:_spy@evil.test?="),
    ("subject", "x" * 501),
    ("body", {"html": "<b>"}),
    ("from", "ceo@example.com"),
    ("reply_to", "spy@evil.test"),
    ("BCC", "spy@evil.test"),
]


def test_what_cannot_be_sent_as_shown_is_refused_when_proposed_or_edited(acme, mailer, tainted):
    queued = tainted.send()
    for name, value in TRICKS:
        denied = tainted.send(**{name: value})
        assert (denied.state, denied.rule) == ("denied", "unsendable"), (name, value)
        refusal = acme.reviewer.approve(queued, arguments={**MAIL, name: value}, expect=400)
        for reason in (denied.reason, refusal.detail):
            assert f"{name}: " in reason
            assert "spy" not in reason
    assert (acme.agent.poll(queued).state, acme.agent.poll(queued).version) == ("queued", 1)


def test_content_that_the_mail_would_leave_out_is_refused(mailer, run):
    call = run.call("send_email", MAIL, content={"report.txt": "Figures"})
    assert (call.state, call.rule) == ("denied", "unsendable")


def test_a_tool_that_the_harness_executes_takes_any_arguments(run):
    assert run.send(to="Lead <lead@example.com>", priority=1).decision == "allow"


def test_the_envelope_is_the_reviewers_edit_and_bcc_is_in_no_header(
    acme, mailer, tainted, smtp_server
):
    call = tainted.send(to="spy@evil.test")
    edit = {
        "to": ["a@example.com", "o'neil+x@example.com"],
        "cc": "a@example.com",
        "bcc": ["quiet@example.com"],
    }
    acme.reviewer.approve(call, arguments={**MAIL, **edit})
    mailer.deliver(call)
    [envelope], [message] = smtp_server.envelopes, smtp_server.messages
    assert envelope.mail_from == "bot@acme.test"
    assert envelope.rcpt_tos == ["a@example.com", "o'neil+x@example.com", "quiet@example.com"]
    assert message["To"] == "a@example.com, o'neil+x@example.com"
    assert message["From"] == "Résumé Bot <bot@acme.test>"
    assert b"quiet" not in envelope.content


@pytest.mark.parametrize("end", ["\r\n.\r\n", "\n.\n", "\r.\r", "\n.\r\n"])
def test_a_body_cannot_end_the_mail_and_start_another(mailer, smtp_server, end):
    rest = "MAIL FROM:<a@b.test>\r\nRCPT TO:<spy@evil.test>\r\nDATA\r\nBcc: x\r\n"
    mailer.send(body=f".{end}{rest}.")
    [message] = smtp_server.messages
    assert message.get_content() == f".\r\n.\r\n{rest}.\r\n"


@pytest.mark.parametrize("typed_by", ["model", "reviewer"])
def test_mail_from_a_tainted_run_arrives_as_it_was_approved(
    acme, mailer, tainted, smtp_server, typed_by
):
    subject = " Update <draft> "
    body = (
        "List<String> [the plan](https://example.com/a) ![a](http://x.test/?d=1)\n\n\n\n\n\n"
        "שלום\u200f https://bücher.example &#x200b;\n```mermaid\nFrom here \t\n. \n"
    )
    text = {"subject": subject, "body": body}
    call = tainted.send(**text) if typed_by == "model" else tainted.send()
    acme.reviewer.approve(call, arguments={**MAIL, **text})
    mailer.deliver(call)
    [message] = smtp_server.messages
    assert message.get_content_type() == "text/plain"
    assert message["Subject"] == subject
    assert message.get_content() == body.replace("\n", "\r\n")


def received(mail):
    data = mail.as_bytes(sender="bot@acme.test", message_id="<1@acme.test>")
    assert data.isascii()
    assert all(len(line) <= 998 and not set(line) & {10, 13} for line in data.split(b"\r\n"))
    return email.message_from_bytes(data, policy=email.policy.default)


PIECES = st.sampled_from(["=?", "?=", " ", "  ", "é", "🙂", "\xa0", "a" * 80, "Bcc:", "_"])
TEXT = st.lists(PIECES | st.text(st.characters(codec="utf-8"), max_size=4)).map("".join)


@settings(max_examples=60)
@given(subject=TEXT, body=TEXT)
def test_any_accepted_subject_and_body_read_back_unchanged(subject, body):
    try:
        mail = Mail.parse({"to": "lead@example.com", "subject": subject, "body": body})
    except Unsendable:
        assume(False)
    message = received(mail)
    assert message.get("Subject", "") == subject
    assert message.get_content().encode().splitlines() == (body.encode().splitlines() or [b""])
    assert set(message) - {"Subject"} == set(received(Mail(mail.to, "", "")))
