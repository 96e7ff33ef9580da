"""One attempt to hand a mail to a server.

The steps are taken one by one because `SMTP.sendmail` does not say how far it got, and that is
what tells `failed` from `unknown`.
"""

import smtplib
import socket
import ssl
from contextlib import suppress
from email.utils import parseaddr
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings

from agents.dispatch.connectors import secret_of
from agents.dispatch.options import SmtpOptions
from agents.dispatch.outcome import Outcome
from agents.gate.addresses import is_address
from agents.mail.message import Mail
from agents.models import Call, Connector
from agents.net.connection import DeadlineConnection

State = Call.State
_UNSURE = "The mail may have been sent."


def message_id(connector: Connector, key: str) -> str:
    return f"<{key}@{parseaddr(connector.options['sender'])[1].rpartition('@')[2]}>"


def refused_recipients(call: Call) -> list[str]:
    """Return the addresses of a call's mail that the server would not take."""
    return list(call.receipt.get("refused", ())) if call.executor == "smtp" else []


def send(
    connector: Connector,
    mail: Mail,
    *,
    key: str,
    within: float = float("inf"),
    best_effort: bool = False,
) -> Outcome:
    """Send a mail, with no retry. The Message-ID is made from `key`.

    The mail goes to nobody if the server refuses everyone in `to`. Nor does it go if any
    recipient is deferred, unless `best_effort` is set.
    """
    options, password = SmtpOptions(**connector.options), secret_of(connector)
    receipt: dict[str, Any] = {"message_id": message_id(connector, key)}
    data = mail.as_bytes(sender=options.sender, message_id=receipt["message_id"])
    with DeadlineConnection(min(within, options.timeout_seconds)) as connection:
        try:
            client = _open(connection, options, password)
            _send_envelope(client, parseaddr(options.sender)[1], mail.recipients, receipt)
            _check_refusals(mail, receipt["refused"], best_effort=best_effort)
            _expect(354, client.docmd("DATA"), "the mail")
        except (_Refused, OSError, ValueError) as error:
            if isinstance(error, _Refused) and error.code:
                receipt["smtp_code"] = error.code
            receipt.pop("accepted", None)
            return _outcome(State.FAILED, f"{_why(connection, error)} Nothing was sent.", receipt)
        try:
            # The point of no return: the closing dot makes the server deliver.
            client.send(b"%s.\r\n" % data.replace(b"\r\n.", b"\r\n.."))
            code = receipt["smtp_code"] = client.getreply()[0]
        except OSError as error:
            return _outcome(State.UNKNOWN, f"{connection.explain(error)} {_UNSURE}", receipt)
        _quit(client)
    return _after_data(code, receipt)


def probe(connector: Connector) -> Outcome:
    """Connect, start TLS and log in, without sending a mail."""
    options, password = SmtpOptions(**connector.options), secret_of(connector)
    with DeadlineConnection(options.timeout_seconds) as connection:
        try:
            _quit(_open(connection, options, password))
        except (_Refused, OSError, ValueError) as error:
            return Outcome(State.FAILED, _why(connection, error))
    accepted = "login" if options.username else "connection"
    return Outcome(State.SUCCEEDED, f"The mail server accepted the {accepted}. No mail was sent.")


class _Refused(Exception):
    def __init__(self, what: str, code: int = 0) -> None:
        super().__init__(f"The mail server {what}" + (f" ({code})." if code else "."))
        self.code = code


class _Client(smtplib.SMTP):
    def __init__(self, stream: socket.socket, options: SmtpOptions) -> None:
        super().__init__(local_hostname=_own_name(options.sender))
        self.sock = stream
        self._host = options.host  # the name that `starttls` checks the certificate against


def _own_name(sender: str) -> str:
    """Return the name to give in EHLO: the install's host name, or else the sender's domain.

    Many relays refuse an IP address or a name with no domain. smtplib's default can be either,
    and takes a DNS lookup that has no time limit.
    """
    host = urlsplit(settings.PUBLIC_URL).hostname or ""
    if "." in host and is_address(f"postmaster@{host}"):
        return host
    return parseaddr(sender)[1].rpartition("@")[2]


def _open(connection: DeadlineConnection, options: SmtpOptions, password: str) -> smtplib.SMTP:
    stream = connection.connect(options.host, options.port, tls=options.security == "tls")
    client = _Client(stream, options)
    connection.callback(client.close)
    _expect(220, client.getreply(), "the connection")
    client.ehlo_or_helo_if_needed()
    if options.security == "starttls":
        if not client.has_extn("starttls"):
            raise _Refused("does not offer STARTTLS")
        client.starttls(context=ssl.create_default_context())  # the default checks nothing
        client.ehlo_or_helo_if_needed()
    if options.username:
        if not {"PLAIN", "LOGIN", "CRAM-MD5"} & set(client.esmtp_features.get("auth", "").split()):
            raise _Refused("offers no login by password")
        try:
            client.login(options.username, password)
        except smtplib.SMTPAuthenticationError as error:
            raise _Refused("refused the login", error.smtp_code) from None
    return client


def _send_envelope(
    client: smtplib.SMTP, sender: str, recipients: list[str], receipt: dict[str, Any]
) -> None:
    _expect(250, client.docmd("MAIL", f"FROM:<{sender}>"), "the sender")
    accepted = receipt["accepted"] = []
    refused = receipt["refused"] = {}
    for recipient in recipients:
        code = client.docmd("RCPT", f"TO:<{recipient}>")[0]
        if 200 <= code < 300:
            accepted.append(recipient)
        elif code == 421 or not 400 <= code < 600:  # it is closing, or is out of step
            raise _Refused("broke off", code)
        else:
            refused[recipient] = code


def _check_refusals(mail: Mail, refused: dict[str, int], *, best_effort: bool) -> None:
    """Raise if refusals should stop the mail. Nobody has it yet, so a retry makes no duplicate."""
    deferrals = [code for code in refused.values() if code < 500]
    if deferrals and not best_effort:
        raise _Refused("asked to try again later", deferrals[0])
    addressed = mail.to or mail.recipients
    if all(recipient in refused for recipient in addressed):
        raise _Refused("refused everyone that the mail is addressed to", refused[addressed[0]])


def _after_data(code: int, receipt: dict[str, Any]) -> Outcome:
    if 550 <= code < 560:
        del receipt["accepted"]
        summary = f"The mail server refused the mail ({code}). Nothing was sent."
        return _outcome(State.FAILED, summary, receipt)
    if not 200 <= code < 300:  # a relay also says 451 when it lost the answer of the next one
        return _outcome(State.UNKNOWN, f"The mail server answered {code}. {_UNSURE}", receipt)
    summary = f"The mail server accepted the mail for {', '.join(receipt['accepted'])}."
    if refused := _refusals(receipt):
        summary += f" It refused {refused}, who will not get it."
    return Outcome(State.SUCCEEDED, summary, receipt)


def _outcome(state: Call.State, summary: str, receipt: dict[str, Any]) -> Outcome:
    """Build a failed or unknown outcome. The summary is logged, so addresses go in the answer."""
    refused = _refusals(receipt)
    return Outcome(state, summary, receipt, f"Not accepted: {refused}." * bool(refused))


def _refusals(receipt: dict[str, Any]) -> str:
    return ", ".join(f"{who} ({code})" for who, code in receipt.get("refused", {}).items())


def _expect(code: int, reply: tuple[int, bytes], what: str) -> None:
    if reply[0] != code:
        raise _Refused(f"refused {what}", reply[0])


def _quit(client: smtplib.SMTP) -> None:
    """End the session. The outcome is already known, so QUIT may not change or delay it."""
    with suppress(OSError):
        if client.sock:
            client.sock.settimeout(1)
        client.quit()


def _why(connection: DeadlineConnection, error: Exception) -> str:
    if connection.expired or not isinstance(error, _Refused | smtplib.SMTPResponseException):
        return connection.explain(error)
    if isinstance(error, smtplib.SMTPResponseException):
        return f"The mail server refused the session ({error.smtp_code})."
    return str(error)
