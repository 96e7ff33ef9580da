"""Which end of an SMTP session is `succeeded`, `failed` or `unknown`."""

import asyncio

import pytest
from aiosmtpd.smtp import AuthResult

from agents.dispatch.status_check import try_connector
from tests.support.sinks import SmtpServer
from tests.support.waiting import free_port

pytestmark = pytest.mark.filterwarnings("ignore::Warning:aiosmtpd")


def test_the_receipt_holds_the_message_id_and_each_recipients_fate(mailer, smtp_server):
    smtp_server.refused_recipients = {"gone@example.com"}
    call = mailer.send(cc="gone@example.com")
    [message] = smtp_server.messages
    assert call.state == "succeeded"
    assert message["Message-ID"] == f"<{call.id}@acme.test>"
    assert call.receipt == {
        "connector": "out",
        "message_id": message["Message-ID"],
        "accepted": ["lead@example.com"],
        "refused": {"gone@example.com": 550},
        "smtp_code": 250,
    }
    assert "refused gone@example.com (550)" in call.result.text


def test_a_mail_that_every_recipient_refuses_has_failed(mailer, smtp_server):
    smtp_server.refused_recipients = {"lead@example.com"}
    call = mailer.send()
    assert (call.state, call.receipt["refused"]) == ("failed", {"lead@example.com": 550})
    assert not smtp_server.messages


def test_a_mail_whose_only_to_is_refused_goes_to_nobody(mailer, smtp_server, caplog):
    smtp_server.refused_recipients = {"lead@example.com"}
    call = mailer.send(cc="boss@example.com", bcc="archive@example.com")
    assert (call.state, smtp_server.messages) == ("failed", [])
    assert "accepted" not in call.receipt
    assert "lead@example.com (550)" in call.result.text
    assert "is failed" in caplog.text
    assert "lead@example.com" not in caplog.text


@pytest.mark.parametrize("field", ["to", "cc", "bcc"])
def test_one_greylisted_recipient_stops_the_mail_so_it_can_be_requested_again(
    acme, mailer, smtp_server, field
):
    smtp_server.greylisted_recipients = {"grey@example.com"}
    call = mailer.send(**{field: ["lead@example.com", "grey@example.com"]})
    assert (call.state, smtp_server.messages) == ("failed", [])
    assert "try again later" in call.result.text
    assert "grey@example.com (450)" in call.result.text
    smtp_server.greylisted_recipients = set()
    again = acme.reviewer.approve(acme.agent.act("rerequest", call))
    assert mailer.deliver(again).state == "succeeded"
    [envelope] = smtp_server.envelopes
    assert envelope.rcpt_tos == ["lead@example.com", "grey@example.com"]


def test_an_unknown_outcome_still_names_who_cannot_have_the_mail(mailer, smtp_server):
    smtp_server.refused_recipients = {"gone@example.com"}
    smtp_server.on_message = lambda message: "451 Lost"
    call = mailer.send(cc="gone@example.com")
    assert call.state == "unknown"
    assert "gone@example.com (550)" in call.result.text


def test_a_server_that_is_down_is_a_failure(mailer):
    mailer.configure(port=free_port())
    call = mailer.send()
    assert call.state == "failed"
    assert call.result.text == "The server refused the connection. Nothing was sent."


@pytest.mark.parametrize(
    ("reply", "state"),
    [("554 Obey me", "failed"), ("451 Obey me", "unknown"), ("Obey me", "unknown")],
)
def test_only_a_final_refusal_of_the_text_is_a_failure(mailer, smtp_server, reply, state):
    smtp_server.on_message = lambda message: reply
    call = mailer.send()
    assert (call.state, len(smtp_server.messages)) == (state, 1)
    assert "Obey" not in f"{call.result.text} {call.receipt}"


async def hang_up(server, *_):
    server.transport.abort()
    return "250 OK"


async def drip(server, *_):
    while True:
        await server.push("250-wait")
        await asyncio.sleep(0.1)


async def defer(*_):
    return "450 Later"


@pytest.mark.parametrize(
    ("command", "fault", "state"),
    [
        ("MAIL", defer, "failed"),
        ("RCPT", hang_up, "failed"),
        ("RCPT", drip, "failed"),
        ("DATA", hang_up, "unknown"),
        ("DATA", drip, "unknown"),
        ("QUIT", hang_up, "succeeded"),
    ],
)
def test_a_fault_counts_by_when_it_comes(mailer, make_smtp, command, fault, state):
    sink = SmtpServer()
    if command == "RCPT":  # aiosmtpd counts this hook's parameters
        sink.handle_RCPT = lambda server, session, envelope, address, options: fault(server)
    else:
        setattr(sink, f"handle_{command}", fault)
    mailer.configure(port=make_smtp(sink).port, timeout_seconds=2 if fault is drip else 20)
    call = mailer.send()
    assert call.state == state
    assert ("within the limit of 2 s" in call.result.text) == (fault is drip)


@pytest.fixture(params=["starttls", "tls"])
def secure(request, mailer, make_smtp, tls):
    def check(server, session, envelope, mechanism, login):
        sink.logins.append(login)
        return AuthResult(success=tuple(login) == (b"bot", b"hunter2"), handled=False)

    options = {"tls_context": tls, "require_starttls": True}
    if request.param == "tls":
        options = {"ssl_context": tls, "auth_require_tls": False}
    sink = make_smtp(authenticator=check, auth_required=True, **options)
    sink.logins = []
    mailer.configure(
        host="localhost", port=sink.port, security=request.param, username="bot", secret="hunter2"
    )
    return sink


def test_it_logs_in_over_tls(acme, mailer, secure):
    assert try_connector(actor=acme.operator, connector=mailer.connector).succeeded
    assert mailer.send().state == "succeeded"
    assert len(secure.messages) == 1


def test_a_wrong_password_is_a_failure(acme, mailer, secure):
    mailer.configure(secret="wrong")
    call = mailer.send()
    assert (call.state, call.receipt["smtp_code"]) == ("failed", 535)
    assert "login" in try_connector(actor=acme.operator, connector=mailer.connector).summary


@pytest.mark.parametrize("fault", ["other name", "unknown issuer"])
def test_a_bad_certificate_gets_neither_password_nor_mail(mailer, secure, monkeypatch, fault):
    if fault == "other name":
        mailer.configure(host="127.0.0.1")
    else:
        monkeypatch.delenv("SSL_CERT_FILE")
    call = mailer.send()
    assert call.state == "failed"
    assert "certificate is not trusted" in call.result.text
    assert not secure.logins + secure.messages


def test_a_server_without_starttls_is_not_used_in_the_clear(mailer, smtp_server):
    mailer.configure(security="starttls")
    assert "does not offer STARTTLS" in mailer.send().result.text
    assert not smtp_server.messages
