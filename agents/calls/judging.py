"""Putting a call before the gate: when it is proposed, edited, and again when it is claimed."""

from typing import Any

from agents import limits
from agents.dispatch import mail
from agents.errors import TooLarge
from agents.gate.arguments import urls_in
from agents.gate.decision import Context, Verdict, decide
from agents.gate.label import Label
from agents.models import Call
from agents.runs import sources, stores
from agents.text import canonical, digest


def judge(call: Call, label: Label, stop: Verdict | None = None) -> Verdict:
    """Decide against the context that the call was made in: later text cannot have shaped it."""
    candidates = urls_in(label, call.arguments) if call.tainted and call.private else []
    known = sources.known_urls(call.run, candidates, call.position) if candidates else frozenset()
    tainted_store = stores.any_tainted(call.tenant_id, label.reads)
    context = Context(call.tainted, call.private, known, stop, tainted_store)
    verdict = decide(context, label, call.arguments)
    if verdict.decision != "deny" and label.executor == "smtp":
        return mail.objection(call.arguments, call.content) or verdict
    return verdict


def content_digests(content: dict[str, str]) -> dict[str, str]:
    return {name: digest(text) for name, text in content.items()}


def call_digest(tool: str, arguments: dict[str, Any], content: dict[str, str]) -> str:
    """What an approval binds to."""
    text = canonical({"tool": tool, "arguments": arguments, "content": content}, what="arguments")
    if len(text.encode()) > limits.ARGUMENT_BYTES:
        raise TooLarge(f"A call's arguments and content are at most {limits.ARGUMENT_BYTES} bytes.")
    return digest(text)
