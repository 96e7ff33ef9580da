"""Making a paused state's approvals agree with the reviewers'."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from agents import RunState, ToolApprovalItem

from pratique_client.adapters.asking import Asked
from pratique_client.adapters.conversation import Conversation


def paused_calls(state: RunState[Any]) -> Iterator[tuple[ToolApprovalItem, Asked]]:
    for item in state.get_interruptions():
        if not (item.arguments is None or item.call_id is None or item.qualified_name is None):
            yield item, Asked(item.call_id, item.qualified_name, item.arguments)


async def claim_approved(conversation: Conversation, state: RunState[Any]) -> None:
    """Claim each call that the SDK is about to run, and take back its approval if it is in review.

    A claim can send a call back to review, and once the SDK has started a tool it cannot pause.
    """
    for item, asked in paused_calls(state):
        lists = [approved for approved in _approved_ids(state, item) if asked.id in approved]
        if lists and (call := await conversation.claim(asked)) and call.state == "queued":
            for approved in lists:
                approved.remove(asked.id)


def _approved_ids(state: RunState[Any], item: ToolApprovalItem) -> list[list[str]]:
    """The SDK's own lists, as it has no method that takes an approval back."""
    while nested := state._find_nested_approval_state(item):
        state, item = nested
    return [each.approved for each in state._context._approvals.values()] if state._context else []
