"""What a model's provider does out of the gate's sight: it runs hosted tools and keeps history."""

from pratique_client.adapters.transcript import Entry
from pratique_client.models import RunStatus

# How the providers' names for these tools, and for their calls and results, begin.
_OWN_TOOLS_ONLY = ("tool_search", "programmatic_tool_calling")


def needs_no_gate(kind: str) -> bool:
    """Whether a hosted tool only finds or calls the agent's own tools, and so reaches nobody."""
    return kind.startswith(_OWN_TOOLS_ONLY)


def withdrawn(status: RunStatus) -> bool:
    """Whether to withdraw a run's hosted tools, as a steered query could leak its private text."""
    return status.tainted and status.private and not status.observe_mode


def history(id: str) -> Entry:
    """Return the entry that stands for the history which a provider keeps under that id."""
    return Entry("model", f"[History that the model's provider keeps: {id}]")
