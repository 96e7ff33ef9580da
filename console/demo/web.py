"""A small web server on loopback, for the pages that the agent reads, the inbox and a webhook."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

HOST = "127.0.0.1"
_MOST_BYTES = 65_536
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'none'; base-uri 'none'"

Webhook = Callable[[bytes, dict[str, str]], tuple[HTTPStatus, Any]]  # given a body and its headers


class Site(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__((HOST, 0), _Handler)
        self.url = f"http://{HOST}:{self.server_port}"
        self.pages: dict[str, Callable[[], str]] = {}
        self.webhooks: dict[str, Webhook] = {}  # by path

    def publish(self, path: str, html: Callable[[], str]) -> str:
        """Serve what `html` returns, and give its URL."""
        self.pages[path] = html
        return self.url + path


@contextmanager
def serving() -> Iterator[Site]:
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: Site
    timeout = 10

    def do_GET(self) -> None:
        html = self.server.pages.get(self.path.partition("?")[0])
        # The name is checked so that a web site cannot point its own at us and read the inbox.
        if html is None or self.headers.get("Host", "").split(":")[0] not in (HOST, "localhost"):
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        self._send(HTTPStatus.OK, "text/html; charset=utf-8", html().encode())

    def do_POST(self) -> None:
        webhook, length = self.server.webhooks.get(self.path), self.headers["Content-Length"] or "0"
        if webhook is None or not length.isdecimal():
            self.send_error(HTTPStatus.BAD_REQUEST)
            return
        status, answer = webhook(self.rfile.read(min(int(length), _MOST_BYTES)), dict(self.headers))
        self._send(status, "application/json", json.dumps(answer).encode())

    def _send(self, status: HTTPStatus, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", _POLICY)
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Log no requests: the terminal is for the demo's own output."""
