"""Previews through the agent, as the proxy can run no tool.

The agent gets the preview as an ordinary call, which the gate decides. Its next request brings the
output. That happens once for the approver, and again before the claim.
"""

from dataclasses import dataclass

from pratique_client import previews
from pratique_client._transport.session import stable_key
from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.models import Call, Json


@dataclass(frozen=True)
class Output:
    """The result of a call that the agent ran as a preview."""

    call: Call
    text: str
    failed: bool

    @property
    def preview(self) -> Json:
        return {"tool": self.call.tool, "arguments": self.call.arguments, "shown": True}

    def __call__(self, tool: str, arguments: Json) -> str:
        if (tool, arguments) != (self.call.tool, self.call.arguments):  # edited meanwhile
            raise previews.Later("The agent has run another preview.")
        if self.failed:
            raise RuntimeError(self.text)
        return self.text


def not_yet(tool: str, arguments: Json) -> str:
    raise previews.Later("The agent has yet to run the preview.")


def purpose(call: Call) -> str:
    """Return what a preview is run for now. One from before the approval is too old for a claim."""
    return f"{call.id}:{'show' if call.state == 'queued' else 'claim'}"


def mark(agents_id: str) -> str:
    """Return the key of the mark that holds the purpose of the call with the agent's id."""
    return stable_key("preview", agents_id)


def call_for(call: Call, request: str) -> ProposedCall:
    """Return the call that runs the preview, in answer to that request."""
    preview = call.preview or {}
    id = f"call_{stable_key(request, purpose(call))[:24]}"
    return ProposedCall(id, preview["tool"], preview["arguments"])
