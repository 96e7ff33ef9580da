"""Putting a call before the gate: when it is proposed, edited, and again when it is claimed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agents import limits
from agents.errors import TooLarge
from agents.gate.arguments import urls_in
from agents.gate.decision import GATE_ERROR, OBSERVED, Context, Verdict, decide
from agents.gate.label import Label
from agents.mail import message
from agents.models import Call, Plan
from agents.plans import using
from agents.runs import sources, stores
from agents.runs.observing import is_observed
from agents.text import canonical, digest

UNSENDABLE = "This mail cannot be sent as it is, with its handles resolved."


def context_of(call: Call, label: Label, plans: Sequence[Plan] = ()) -> Context:
    """The context that the call was made in: later text cannot have shaped it."""
    reader = call.run.planner_id is not None
    candidates = urls_in(label, call.arguments) if call.tainted and (call.private or reader) else []
    known = sources.known_urls(call.run, candidates, call.position) if candidates else frozenset()
    return Context(
        call.tainted,
        call.private,
        known,
        tainted_store=stores.any_tainted(call, label),
        plans=() if call.content else using.for_gate(plans),  # no plan speaks of carried content
        reader=reader,
    )


def judge(
    call: Call, label: Label, stop: Verdict | None = None, plans: Sequence[Plan] = ()
) -> Verdict:
    """What is to be done with the call. In observe mode it notes on the call what would be."""
    verdict = decide(replace(context_of(call, label, plans), stop=stop), label, call.arguments)
    if is_observed(call.run):
        call.observed_decision, call.observed_rule = verdict.decision, verdict.rule
        if verdict.decision != "allow" and verdict not in (stop, GATE_ERROR):
            verdict = OBSERVED
    else:
        call.observed_decision = call.observed_rule = ""
    if verdict.decision == "deny" or label.executor != "smtp":
        return verdict
    objection = message.objection(call.arguments, call.content)
    if objection and call.as_written is not None:  # its reason may quote the text
        return replace(objection, reason=UNSENDABLE)
    return objection or verdict


def written(call: Call) -> dict[str, Any]:
    """The `arguments` and `content` as the harness knows them."""
    return dict(call.as_written or {"arguments": call.arguments, "content": call.content})


def content_digests(content: dict[str, str]) -> dict[str, str]:
    return {name: digest(text) for name, text in content.items()}


def call_digest(tool: str, arguments: dict[str, Any], content: dict[str, str]) -> str:
    """What an approval binds to."""
    text = canonical({"tool": tool, "arguments": arguments, "content": content}, what="arguments")
    if len(text.encode()) > limits.ARGUMENT_BYTES:
        raise TooLarge(f"A call's arguments and content are at most {limits.ARGUMENT_BYTES} bytes.")
    return digest(text)
