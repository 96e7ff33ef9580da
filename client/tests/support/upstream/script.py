"""What a scripted model can do in one turn."""

import secrets
from dataclasses import dataclass, field


@dataclass
class Thinking:
    text: str


@dataclass
class Raw:
    """An output item or content block, sent as it is. For Chat Completions, a message's fields."""

    value: dict


@dataclass
class Failure:
    """A whole turn: an HTTP error in place of an answer."""

    status: int


@dataclass
class Broken:
    """A whole turn: a stream of `parts` that lacks its last events, or has an error for them."""

    parts: list
    error: bool = False


@dataclass
class Paused:
    """A whole turn: a stream of `parts` that waits for `until()` before its last events."""

    parts: list
    until: object = field(repr=False)


class Refused(Exception):
    """A request that the real provider answers with 400."""


def require(condition, message):
    if not condition:
        raise Refused(message)


def new_id(prefix):
    return prefix + secrets.token_hex(8)


def pieces(text):
    """Split text as a tokenizer might, with no regard for its syntax."""
    return [text[at : at + 5] for at in range(0, len(text), 5)]


def signature(thinking):
    return f"signed-{thinking.encode().hex()}"
