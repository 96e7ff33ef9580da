"""Ids: a prefix that names the type, then time and randomness, so they sort by creation."""

import base64
import secrets
import time
from datetime import datetime


def new_id(prefix: str) -> str:
    raw = (time.time_ns() // 1000).to_bytes(7) + secrets.token_bytes(8)
    return f"{prefix}_{base64.b32hexencode(raw).decode().lower()}"


def first_id(prefix: str, moment: datetime) -> str:
    """Return the lowest id that `moment` can have, so that an index on ids can find a period."""
    raw = int(moment.timestamp() * 1_000_000).to_bytes(7) + bytes(8)
    return f"{prefix}_{base64.b32hexencode(raw).decode().lower()}"
