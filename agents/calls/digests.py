"""Digests that bind an approval to exactly what the approver was shown."""

from typing import Any

from agents import limits
from agents.errors import TooLarge
from agents.text import canonical, digest


def call_digest(tool: str, arguments: dict[str, Any], content: dict[str, str]) -> str:
    text = canonical({"tool": tool, "arguments": arguments, "content": content}, what="arguments")
    if len(text.encode()) > limits.ARGUMENT_BYTES:
        raise TooLarge(f"A call's arguments and content are at most {limits.ARGUMENT_BYTES} bytes.")
    return digest(text)


def content_digests(content: dict[str, str]) -> dict[str, str]:
    return {name: digest(text) for name, text in content.items()}
