"""A mail server on loopback that passes nothing on, and shows what it gets as plain text."""

import asyncio
import email
import email.policy
import socket
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

from aiosmtpd.smtp import SMTP, Envelope, Session
from django.template.loader import render_to_string

from agents.rendering.visible import text_html
from console.demo.web import HOST

KEPT_MAILS = 100


class Inbox:
    port: int

    def __init__(self) -> None:
        self.mails: deque[dict[str, str]] = deque(maxlen=KEPT_MAILS)

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        message = email.message_from_bytes(
            envelope.original_content or b"", policy=email.policy.default
        )
        part = message.get_body(("plain", "html"))
        mail = {
            "sender": envelope.mail_from or "",
            "recipients": ", ".join(envelope.rcpt_tos),
            "subject": str(message.get("Subject", "")),
            "body": part.get_content() if part else "",
        }
        self.mails.appendleft(mail)
        return "250 OK"

    def html(self) -> str:
        mails = [{name: text_html(mail[name]) for name in mail} for mail in self.mails.copy()]
        return render_to_string("demo/inbox.html", {"mails": mails, "port": self.port})


@contextmanager
def receiving() -> Iterator[Inbox]:
    inbox = Inbox()
    with socket.create_server((HOST, 0)) as listener, closing(asyncio.new_event_loop()) as loop:
        inbox.port = listener.getsockname()[1]
        stop = asyncio.Event()

        async def serve() -> None:
            speak = partial(SMTP, inbox, hostname=HOST, loop=loop)
            with closing(await loop.create_server(speak, sock=listener)):
                await stop.wait()

        thread = threading.Thread(target=loop.run_until_complete, args=[serve()], daemon=True)
        thread.start()
        try:
            yield inbox
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()
