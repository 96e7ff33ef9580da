"""Making a paused state's approvals agree with the reviewers'."""

from collections.abc import Iterator
from typing import Any

from agents import RunState, ToolApprovalItem

from pratique_client.adapters.conversation import Conversation
from pratique_client.adapters.proposed_calls import ProposedCall


def paused_calls(state: RunState[Any]) -> Iterator[tuple[ToolApprovalItem, ProposedCall]]:
    for item in state.get_interruptions():
        if not (item.arguments is None or item.call_id is None or item.qualified_name is None):
            yield item, ProposedCall(item.call_id, item.qualified_name, item.arguments)


async def claim_approved(conversation: Conversation, state: RunState[Any]) -> None:
    """Claim each call that the SDK is about to run, and take back its approval if it is in review.

    A claim can send a call back to review, and once the SDK has started a tool it cannot pause.
    """
    for item, proposed in paused_calls(state):
        lists = [approved for approved in _approved_ids(state, item) if proposed.id in approved]
        if lists and (call := await conversation.claim(proposed)) and call.state == "queued":
            for approved in lists:
                approved.remove(proposed.id)


def _approved_ids(state: RunState[Any], item: ToolApprovalItem) -> list[list[str]]:
    """Return the SDK's private lists of approved ids, as no method takes an approval back."""
    while nested := state._find_nested_approval_state(item):
        state, item = nested
    return [each.approved for each in state._context._approvals.values()] if state._context else []
