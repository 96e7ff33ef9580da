"""A call's arguments as a mail. Only what has one possible reading is accepted.

A refusal never repeats a value: it is shown to the model and to staff, and values can be secret.
"""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formataddr, formatdate, parseaddr
from typing import Any, Self

from agents import limits
from agents.errors import Invalid
from agents.gate.addresses import is_address
from agents.gate.decision import Verdict, deny
from agents.gate.fields import NAME

ARGUMENTS = ("to", "cc", "bcc", "subject", "body")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_ENCODED_WORD = re.compile(r"=\?[^?]*\?[bq]\?", re.IGNORECASE)
CANNOT_SEND = "This mail cannot be sent. "


class Unsendable(Invalid):
    code = "unsendable"


@dataclass(frozen=True)
class Mail:
    to: tuple[str, ...]
    subject: str
    body: str
    cc: tuple[str, ...] = ()
    bcc: tuple[str, ...] = ()

    @classmethod
    def parse(cls, arguments: Mapping[str, Any]) -> Self:
        for name in arguments:
            if name not in ARGUMENTS:
                which = name if NAME.fullmatch(name) else "arguments"
                raise Unsendable(f"{which}: a mail takes only {', '.join(ARGUMENTS)}.")
        to, cc, bcc = (_addresses(arguments, name) for name in ("to", "cc", "bcc"))
        mail = cls(to, _subject(arguments), _text(arguments, "body"), cc, bcc)
        if not 1 <= len(to + cc + bcc) <= limits.MAIL_RECIPIENTS:
            raise Unsendable(
                f"to: a mail needs 1 to {limits.MAIL_RECIPIENTS} recipients, cc and bcc included."
            )
        return mail

    @property
    def recipients(self) -> list[str]:
        """The envelope's addresses. They come from the arguments, never from parsing a header."""
        return list(dict.fromkeys(self.to + self.cc + self.bcc))

    def as_bytes(self, *, sender: str, message_id: str) -> bytes:
        # Headers are folded here: `email` would decode them first, and refold them with losses.
        message = EmailMessage(SMTP.clone(refold_source="none"))
        headers = {
            "From": formataddr(parseaddr(sender)),
            "To": ",\n ".join(self.to),
            "Cc": ",\n ".join(self.cc),
            "Subject": _encoded(self.subject),
            "Date": formatdate(usegmt=True).replace("GMT", "+0000"),
            "Message-ID": message_id,
            "Auto-Submitted": "auto-generated",
        }
        for name, value in headers.items():
            if value:
                message.set_raw(name, value)
        message.set_content(self.body, cte="quoted-printable")
        return message.as_bytes()


def denial(arguments: Mapping[str, Any], content: Mapping[str, str]) -> Verdict | None:
    """Deny a mail that cannot be sent as it is shown, so that nobody is asked to approve it."""
    try:
        Mail.parse(arguments)
        if content:
            raise Unsendable("content: a mail has no attachments. Put the text in the body.")
    except Unsendable as error:
        return deny(error.code, CANNOT_SEND + error.detail)
    return None


def _text(arguments: Mapping[str, Any], name: str) -> str:
    value = "" if arguments.get(name) is None else arguments[name]
    if not isinstance(value, str):
        raise Unsendable(f"{name}: must be text.")
    return value


def _subject(arguments: Mapping[str, Any]) -> str:
    subject = _text(arguments, "subject")
    if len(subject) > limits.SUBJECT_CHARS:
        raise Unsendable(f"subject: must be at most {limits.SUBJECT_CHARS} characters.")
    if _CONTROL.search(subject):
        raise Unsendable("subject: must be one line, with no control character.")
    if _ENCODED_WORD.search(subject):  # the recipient would read other words than the reviewer
        raise Unsendable("subject: may not hold an encoded word (=?...?=). Write the text itself.")
    return subject


def _addresses(arguments: Mapping[str, Any], name: str) -> tuple[str, ...]:
    value = arguments.get(name)
    given = [] if value in (None, "") else value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) and is_address(each) for each in given):
        raise Unsendable(
            f"{name}: must be one plain ASCII address such as ann@example.com, or a list of them. "
            "Leave out names, brackets, commas and spaces."
        )
    return tuple(given)


def _encoded(subject: str) -> str:
    """Encode a subject as RFC 2047 words of whole characters, unless it is safe as it stands."""
    plain = subject.isascii() and subject.isprintable() and "=?" not in subject
    if plain and subject == subject.strip():  # a header loses the spaces at its ends
        return subject
    pieces = (subject[start : start + 9].encode() for start in range(0, len(subject), 9))
    return "\n ".join(f"=?utf-8?b?{base64.b64encode(piece).decode()}?=" for piece in pieces)
