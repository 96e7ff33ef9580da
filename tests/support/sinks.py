"""Servers on loopback that record what reaches them. They share no code with the product."""

import email
import email.policy
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller

from tests.support.waiting import free_port


class SmtpServer:
    """`messages` holds `EmailMessage`s, and `envelopes` their senders and recipients.

    Set `on_message` to a function of the message to stall, or to return another SMTP reply.
    """

    host = "127.0.0.1"

    def __init__(self):
        self.port = free_port()
        self.messages = []
        self.envelopes = []
        self.refused_recipients = set()
        self.greylisted_recipients = set()
        self.on_message = lambda message: None

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused_recipients:
            return "550 No such user"
        if address in self.greylisted_recipients:
            return "450 Try again later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.envelopes.append(envelope)
        self.messages.append(message)
        return await server.loop.run_in_executor(None, self.on_message, message) or "250 OK"


@pytest.fixture
def smtp_server():
    sink = SmtpServer()
    controller = Controller(
        sink, hostname=sink.host, port=sink.port, server_hostname="sink.test", ready_timeout=30
    )
    controller.start()
    yield sink
    controller.stop()


@dataclass
class Request:
    method: str
    path: str
    headers: object
    body: bytes

    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    status: int = 200
    body: bytes | str = b""
    headers: dict = field(default_factory=dict)


class Listener(ThreadingHTTPServer):
    """Records `requests`, and answers as `reply` last said.

    For more control set `respond` to a function from a `Request` to a `Reply`, or to None to
    hang up.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.requests = []
        self.reply()

    def reply(self, status=200, body=b"", headers=None):
        self.respond = lambda request: Reply(status, body, headers or {})


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        self.server.requests.append(request)
        if (reply := self.server.respond(request)) is None:
            return
        content = reply.body.encode() if isinstance(reply.body, str) else reply.body
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(content), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = answer

    def log_message(self, *_):
        pass


@contextmanager
def listening():
    with Listener() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def listener():
    with listening() as server:
        yield server
