"""Gemini's streamed generateContent, as far as Gemini CLI needs it."""

from support.upstream.chat import error
from support.upstream.script import require

__all__ = ["answer", "check", "error", "events"]

PATH = "/v1beta/models/gemini-2.5-pro:streamGenerateContent"


def check(body, stored):
    require(body.get("contents"), "contents is not specified")


def answer(body, parts, stored):
    content = {"role": "model", "parts": [_part(part) for part in parts]}
    return {"candidates": [{"content": content, "finishReason": "STOP"}]}


def _part(part):
    if isinstance(part, str):
        return {"text": part}
    return {"functionCall": {"name": part[0], "args": part[1]}}


def events(body, whole):
    yield whole
