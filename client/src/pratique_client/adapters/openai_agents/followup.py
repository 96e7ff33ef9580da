"""Bringing the function calls' outputs in a model's input up to date."""

from typing import Any

from agents import RunContextWrapper, Session
from agents.run_internal.session_persistence import _session_get_items

from pratique_client.adapters.conversation import Conversation
from pratique_client.adapters.openai_agents.items import proposed_call, text_of

SESSION_ITEMS = 200  # the most recent, which are searched for calls that the SDK has left out


async def dropped_from(session: Session, context: Any) -> list[tuple[Any, Any]]:
    """Return each call that the session holds no output for, with the user's next message.

    The SDK leaves such a call out of the model's input, and the model would make it again.
    """
    items = await _session_get_items(session, SESSION_ITEMS, wrapper=RunContextWrapper(context))
    return [
        (items[at], next(filter(_is_user_message, items[at:]), None))
        for at, output in _outputs(items).items()
        if output is None
    ]


async def revised(
    conversation: Conversation, items: list[Any], dropped: list[tuple[Any, Any]]
) -> list[Any]:
    """Return `items` with missing outputs added and outdated outputs replaced."""
    outputs = _outputs(items)
    exchanges = [
        (proposed_call(items[at]), None if output is None else text_of(items[output]["output"]))
        for at, output in outputs.items()
    ]
    shown = {proposed.key for proposed, _ in exchanges}
    dropped = [each for each in dropped if proposed_call(each[0]).key not in shown]
    exchanges += [(proposed_call(call), None) for call, _ in dropped]
    corrections = await conversation.corrections(exchanges)

    result = list(items)
    added: dict[int, list[Any]] = {}  # by the index of the item that they go before
    for (at, output), outcome in zip(outputs.items(), corrections, strict=False):
        if outcome and output is not None:
            result[output] = {**items[output], "output": outcome.text}
        elif outcome:
            added.setdefault(_end_of_calls(items, at), []).append(_output(items[at], outcome.text))
    for (call, following), outcome in zip(dropped, corrections[len(outputs) :], strict=True):
        if outcome:
            # Without its `id`, for which the provider would want the reasoning that was dropped.
            restored = {name: value for name, value in call.items() if name != "id"}
            index = _index_of(items, following)
            added.setdefault(index, []).extend([restored, _output(call, outcome.text)])
    for at in sorted(added, reverse=True):
        result[at:at] = added[at]
    return result


def _outputs(items: list[Any]) -> dict[int, int | None]:
    """Map the index of each function call to the index of its output, if it has an output."""
    indexes: dict[int, int | None] = {}
    latest: dict[str, int] = {}
    for at, item in enumerate(items):
        if item.get("type") == "function_call":
            indexes[at], latest[item["call_id"]] = None, at
        elif item.get("type") == "function_call_output" and item["call_id"] in latest:
            indexes[latest[item["call_id"]]] = at
    return indexes


def _output(call: Any, text: str) -> Any:
    return {"type": "function_call_output", "call_id": call["call_id"], "output": text}


def _end_of_calls(items: list[Any], start: int) -> int:
    later = (at for at in range(start, len(items)) if items[at].get("type") != "function_call")
    return next(later, len(items))


def _index_of(items: list[Any], message: Any) -> int:
    """Return the index of that user message, or else of the last user message."""
    indexes = [at for at, item in enumerate(items) if _is_user_message(item)]
    return max([at for at in indexes if items[at] == message] or indexes, default=0)


def _is_user_message(item: Any) -> bool:
    return bool(item.get("role") == "user")
