"""The finance system that the incident's payments go to: a webhook on loopback that pays nobody."""

import json
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from django.conf import settings
from standardwebhooks import Webhook, WebhookVerificationError

from agents.actors import Actor
from agents.dispatch.connectors import new_webhook_secret, save_connector
from console.demo.web import HOST

CONNECTOR = "demo-finance"
SLOW_INVOICE = "INV-2043"  # it is booked, but the answer is a gateway timeout
_MOST_BYTES = 65_536


def open_books(operator: Actor) -> None:
    """Serve until the demo's process ends. The ledger is a file, so it outlives a restart."""
    secret = new_webhook_secret()
    books = _Books(Webhook(secret))
    threading.Thread(target=books.serve_forever, daemon=True).start()
    url = f"http://{HOST}:{books.server_port}/"
    options = {"url": url, "status_url": url}
    save_connector(actor=operator, name=CONNECTOR, kind="webhook", options=options, secret=secret)


class _Books(HTTPServer):
    def __init__(self, signatures: Webhook) -> None:
        super().__init__((HOST, 0), _Handler)
        self.signatures = signatures
        self.ledger = settings.HOME / "demo-ledger.txt"
        self.ledger.touch()

    def answer(self, kind: str, data: dict[str, Any]) -> tuple[HTTPStatus, dict[str, str]]:
        if kind == "call.status":
            key = data["idempotency_key"]
            status = "succeeded" if key in self.ledger.read_text().split() else "unknown"
            return HTTPStatus.OK, {"idempotency_key": key, "status": status}
        if kind != "call.execute":
            return HTTPStatus.OK, {}
        with self.ledger.open("a") as ledger:
            print(data["id"], file=ledger)
        if data["arguments"].get("invoice") == SLOW_INVOICE:
            return HTTPStatus.GATEWAY_TIMEOUT, {}
        return HTTPStatus.OK, {"booked": data["id"]}


class _Handler(BaseHTTPRequestHandler):
    server: _Books
    timeout = 10

    def do_POST(self) -> None:
        try:
            body = self.rfile.read(min(int(self.headers["Content-Length"] or 0), _MOST_BYTES))
            event = self.server.signatures.verify(body, dict(self.headers))
        except (WebhookVerificationError, ValueError):
            self.send_error(HTTPStatus.UNAUTHORIZED)
            return
        status, answer = self.server.answer(event["type"], event["data"])
        self.send_response(status)
        self.send_header("Content-Length", str(len(encoded := json.dumps(answer).encode())))
        self.end_headers()
        self.wfile.write(encoded)

    def log_message(self, format: str, *args: Any) -> None:
        """Log no requests: the terminal is for the demo's own output."""
