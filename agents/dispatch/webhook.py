"""One signed POST, as Standard Webhooks defines it. Redirects are not followed."""

import json
from collections.abc import Mapping
from dataclasses import replace
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any

import httpx
from django.utils import timezone
from standardwebhooks import Webhook

from agents import limits
from agents.dispatch.connectors import options_of, secret_of
from agents.dispatch.options import WebhookOptions
from agents.dispatch.outcome import Outcome
from agents.ids import new_id
from agents.models import Call, Connector
from agents.net.connection import DeadlineConnection

State = Call.State
_MOVED = (301, 307, 308)  # "ask elsewhere"; 302 and 303 can also mean "done, now see"


class _Response(HTTPResponse):
    """Skips every interim response. `http.client` would take 102 or 103 for the final answer."""

    def _read_status(self) -> tuple[str, int, str]:
        version, status, reason = super()._read_status()  # type: ignore[misc]  # not in the stubs
        return version, 100 if 102 <= status < 200 else status, reason


def event(type: str, data: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": type, "timestamp": timezone.now().isoformat(), "data": data}


def post(
    connector: Connector,
    payload: Mapping[str, Any],
    *,
    key: str,
    url: str = "",
    within: float = float("inf"),
) -> Outcome:
    """Post with no retry, by default to the connector's `url`. `key` is the idempotency key."""
    options = WebhookOptions(**options_of(connector))
    target = httpx.URL(url or options.url)
    host, tls = target.raw_host.decode(), target.scheme == "https"
    body, now = json.dumps(payload, separators=(",", ":")), timezone.now()
    headers = {
        "Host": target.netloc.decode(),
        "Content-Type": "application/json",
        "User-Agent": "Pratique",
        "Connection": "close",
        "Idempotency-Key": key,
        "webhook-id": key,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret_of(connector)).sign(key, now, body),
    }
    receipt = {"idempotency_key": key}
    with DeadlineConnection(min(within, options.timeout_seconds)) as connection:
        client = HTTPConnection(host, port := target.port or (443 if tls else 80))
        client.response_class = _Response
        try:
            client.sock = connection.connect(host, port, tls=tls)
        except OSError as error:
            return Outcome(State.FAILED, f"{connection.explain(error)} Nothing was sent.", receipt)
        try:
            # The point of no return.
            client.request("POST", target.raw_path.decode(), body.encode(), headers)
            response = connection.enter_context(client.getresponse())
        except (OSError, HTTPException, ValueError) as error:
            summary = f"{connection.explain(error)} The webhook may have acted."
            return Outcome(State.UNKNOWN, summary, receipt)
        answer, whole = _read(response)
        return replace(
            _by_status(response.status),
            receipt={**receipt, "http_status": response.status},
            answer=answer.decode(errors="replace"),
            truncated=not whole or connection.expired,
        )


def execute(connector: Connector, call: Mapping[str, Any], *, key: str, within: float) -> Outcome:
    """Post a call. For a call, unlike a message, to be accepted is not yet to have taken effect."""
    outcome = post(connector, event("call.execute", call), key=key, within=within)
    if outcome.receipt.get("http_status") == 202:
        summary = f"{outcome.summary} It has taken the call, and has not said that it is done."
        return replace(outcome, state=State.UNKNOWN, summary=summary)
    return outcome


def probe(connector: Connector) -> Outcome:
    test = event("connector.test", {"name": connector.name})
    slack = {"text": "A test of this connector, from Pratique."}  # it refuses a body with no text
    return post(connector, test | slack, key=new_id("msg"))


def _by_status(status: int) -> Outcome:
    summary = f"The webhook answered with status {status}."
    if 200 <= status < 300:
        return Outcome(State.SUCCEEDED, summary)
    if 300 <= status < 400:
        summary += " Redirects are not followed."
    if status in _MOVED or 400 <= status < 500:
        return Outcome(State.FAILED, summary)
    return Outcome(State.UNKNOWN, f"{summary} It may have acted.")


def _read(response: HTTPResponse) -> tuple[bytes, bool]:
    """Return as much of the body as arrived and fits the limit, and whether that is all of it."""
    most = limits.WEBHOOK_ANSWER_BYTES
    # Not `read(n)`: given a negative chunk length, that reads without limit.
    buffer, size = memoryview(bytearray(most + 1)), 0
    try:
        while size <= most and (count := response.readinto(buffer[size : size + 4096])):
            size += count
    except (OSError, HTTPException, ValueError):
        return bytes(buffer[:size]), False
    return bytes(buffer[: min(size, most)]), size <= most and not response.length
