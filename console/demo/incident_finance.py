"""The finance system that the incident's payments go to: a webhook on loopback that pays nobody."""

from functools import partial
from http import HTTPStatus

from django.conf import settings
from standardwebhooks import Webhook, WebhookVerificationError

from agents.dispatch.connectors import new_webhook_secret, save_connector
from console.demo.stage import Stage

CONNECTOR = "demo-finance"
SLOW_INVOICE = "INV-2043"  # it is booked, but the answer is a gateway timeout


def open_books(stage: Stage) -> None:
    """Serve the webhook from the demo's site, and point the connector at it."""
    secret, url = new_webhook_secret(), f"{stage.site.url}/finance"
    stage.site.webhooks["/finance"] = partial(_answer, Webhook(secret))
    options = {"url": url, "status_url": url}
    save_connector(
        actor=stage.operator, name=CONNECTOR, kind="webhook", options=options, secret=secret
    )


def _answer(
    signatures: Webhook, body: bytes, headers: dict[str, str]
) -> tuple[HTTPStatus, dict[str, str]]:
    try:
        event = signatures.verify(body, headers)
    except (WebhookVerificationError, ValueError):
        return HTTPStatus.UNAUTHORIZED, {}
    data, ledger = event["data"], settings.HOME / "demo-ledger.txt"  # a file, to outlive a restart
    ledger.touch()
    if event["type"] == "call.status":
        key = data["idempotency_key"]
        status = "succeeded" if key in ledger.read_text().split() else "unknown"
        return HTTPStatus.OK, {"idempotency_key": key, "status": status}
    if event["type"] != "call.execute":
        return HTTPStatus.OK, {}
    with ledger.open("a") as file:
        print(data["id"], file=file)
    if data["arguments"].get("invoice") == SLOW_INVOICE:
        return HTTPStatus.GATEWAY_TIMEOUT, {}
    return HTTPStatus.OK, {"booked": data["id"]}
