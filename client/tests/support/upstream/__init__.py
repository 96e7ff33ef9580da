"""A scripted model provider on loopback: Chat Completions, Responses, Messages and Gemini.

Each request takes the next turn of the script. A turn is a part or a list of parts: text, a call
as `(tool, arguments)`, `Thinking` or `Raw`. It can also be a `Failure`, `Broken` or `Paused`, or a
function that takes the request's body and returns a turn. A request that the real provider would
refuse gets a 400, and takes no turn.
"""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from support.upstream import chat, gemini, messages, responses
from support.upstream.script import Broken, Failure, Paused, Raw, Refused, Thinking, require

__all__ = ["Broken", "Failure", "Paused", "Raw", "Thinking", "running_upstream"]

_FORMATS = {
    "/v1/chat/completions": chat,
    "/v1/responses": responses,
    "/v1/messages": messages,
    gemini.PATH: gemini,
}
_HEADERS = {"x-request-id": "req_1", "x-ratelimit-remaining-requests": "99"}


@contextmanager
def running_upstream(turns=()):
    """Gives `url`, the `turns` left, the `requests` and their `headers`, and what was `refused`.

    `turns` may also be one function, which answers every request.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.turns = turns if callable(turns) else list(turns)
        server.requests, server.headers, server.refused, server.stored = [], [], [], {}
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not (wire := _FORMATS.get(urlsplit(self.path).path)):
            self.send_error(404)
            return
        upstream = self.server
        upstream.requests.append(body)
        upstream.headers.append(self.headers)
        try:
            wire.check(body, upstream.stored)
            require(upstream.turns, "The script has no turn left.")
        except Refused as refusal:
            upstream.refused.append(str(refusal))
            self._json(400, wire.error(str(refusal), "invalid_request_error"))
            return
        turn = upstream.turns if callable(upstream.turns) else upstream.turns.pop(0)
        with suppress(ConnectionError):
            self._play(wire, body, turn(body) if callable(turn) else turn)

    def _play(self, wire, body, turn):
        if isinstance(turn, Failure):
            kind = "rate_limit_error" if turn.status == 429 else "api_error"
            self._json(turn.status, wire.error("Try again.", kind), {"retry-after-ms": "1"})
            return
        parts = turn.parts if isinstance(turn, Broken | Paused) else turn
        whole = wire.answer(body, parts if isinstance(parts, list) else [parts], self.server.stored)
        if not (body.get("stream") or wire is gemini):
            self._json(200, whole)
            return
        self._head(200, {"Content-Type": "text/event-stream"})
        events = list(wire.events(body, whole))
        self._send(events[:-2])
        if isinstance(turn, Paused):
            turn.until()
        if not isinstance(turn, Broken):
            self._send(events[-2:])
        elif turn.error:
            self._send([wire.stream_error("Overloaded.", "api_error")])

    def _send(self, events):
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"{name}data: {data}\n\n".encode())

    def _json(self, status, value, headers=None):
        data = json.dumps(value).encode()
        content = {"Content-Type": "application/json", "Content-Length": str(len(data))}
        self._head(status, content | (headers or {}))
        self.wfile.write(data)

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in (_HEADERS | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
