"""Anthropic signs its thinking. If the proxy filters it, the signature carries the original."""

import base64
import json

from pratique_client.models import Json

_OWN = "pratique."


def with_thinking(block: Json, shown: str) -> Json:
    """Return a thinking block with another text, which `restored` can undo."""
    if shown == block["thinking"]:
        return block
    original = json.dumps([block["thinking"], block.get("signature")]).encode()
    return block | {"thinking": shown, "signature": _OWN + base64.b64encode(original).decode()}


def restored(block: Json) -> Json:
    """Return any block of a message as the provider wrote it."""
    if block["type"] != "thinking" or not (block.get("signature") or "").startswith(_OWN):
        return block
    thinking, signature = json.loads(base64.b64decode(block["signature"].removeprefix(_OWN)))
    return block | {"thinking": thinking, "signature": signature}
