"""Hosted tools, which the model's provider runs. The gate never sees their calls."""

from pratique_client.models import RunStatus

# How the providers' names for these tools, and for their calls and results, begin.
_OWN_TOOLS_ONLY = ("tool_search", "programmatic_tool_calling")


def needs_no_gate(kind: str) -> bool:
    """Whether a hosted tool only finds or calls the agent's own tools, and so reaches nobody."""
    return kind.startswith(_OWN_TOOLS_ONLY)


def withdrawn(status: RunStatus) -> bool:
    """Whether to withdraw a run's hosted tools, as a steered query could leak its private text."""
    return status.tainted and status.private and not status.observe_mode
