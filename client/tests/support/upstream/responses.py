"""OpenAI Responses, as the provider speaks it."""

import json

from support.upstream.chat import error
from support.upstream.script import Raw, Thinking, new_id, pieces, require, signature

__all__ = ["answer", "check", "error", "events", "stream_error"]

USAGE = {
    "input_tokens": 10,
    "input_tokens_details": {"cached_tokens": 2},
    "output_tokens": 5,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 15,
}
_STREAMED = {"function_call": "arguments", "custom_tool_call": "input"}


def stream_error(message, kind):
    return {"type": "error", "code": kind, "message": message, "param": None, "sequence_number": 99}


def context(body, stored):
    """Return all the items that the model reads, with those that the provider has stored."""
    previous, given = body.get("previous_response_id"), body.get("input") or []
    require(not previous or previous in stored, "Previous response not found")
    items = list(stored[previous]) if previous else []
    for item in [{"role": "user", "content": given}] if isinstance(given, str) else given:
        is_reference = item.get("type") == "item_reference"
        require(not is_reference or item["id"] in stored, "Item not found")
        items.append(stored[item["id"]] if is_reference else item)
    return items


def check(body, stored):
    tools = [(tool["type"], tool.get("name")) for tool in body.get("tools") or []]
    choice = body.get("tool_choice")
    require(tools or choice != "required", "tool_choice 'required' needs tools")
    for each in choice.get("tools", [choice]) if isinstance(choice, dict) else []:
        require((each["type"], each.get("name")) in tools, "tool_choice names an absent tool")
    items, waiting = context(body, stored), set()
    ids = [item["id"] for item in items if item.get("id")]
    require(len(ids) == len(set(ids)), "Duplicate item found")
    for item in items:
        kind = item.get("type", "message")
        if kind.endswith("_output"):
            call_id = item.get("call_id") or item["id"]
            require(call_id in waiting, "No tool call found for an output")
            waiting.remove(call_id)
        elif item.get("call_id"):
            waiting.add(item["call_id"])
        elif kind == "reasoning" and (sealed := item.get("encrypted_content")):
            text = "".join(part["text"] for part in item["summary"])
            require(sealed == signature(text), "The encrypted content could not be verified")
        elif kind == "reasoning":
            require(item.get("id") in stored, "Items are not persisted when `store` is false")
    require(not waiting, "No tool output found for a call")


def answer(body, parts, stored):
    output = [_item(body, part) for part in parts]
    whole = {
        "id": new_id("resp_"),
        "object": "response",
        "created_at": 1,
        "model": body["model"],
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "output": output,
        "parallel_tool_calls": True,
        "previous_response_id": body.get("previous_response_id"),
        "tool_choice": body.get("tool_choice", "auto"),
        "tools": body.get("tools", []),
        "usage": USAGE,
    }
    if body.get("store") is not False:
        stored[whole["id"]] = context(body, stored) + output
        stored.update({item["id"]: item for item in output})
    return whole


def _item(body, part):
    match part:
        case str():
            content = [{"type": "output_text", "text": part, "annotations": []}]
            message = {"type": "message", "role": "assistant", "content": content}
            return message | {"id": new_id("msg_"), "status": "completed"}
        case Thinking(text):
            item = {"type": "reasoning", "summary": [{"type": "summary_text", "text": text}]}
            if "reasoning.encrypted_content" in (body.get("include") or []):
                item["encrypted_content"] = signature(text)
            return item | {"id": new_id("rs_")}
        case Raw(item):
            return {"id": new_id("item_")} | item
    name, arguments = part
    call = {"call_id": new_id("call_"), "name": name, "status": "completed"}
    if any(t["type"] == "custom" and t["name"] == name for t in body.get("tools", [])):
        return call | {"type": "custom_tool_call", "id": new_id("ctc_"), "input": arguments}
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return call | {"type": "function_call", "id": new_id("fc_"), "arguments": text}


def events(body, whole):
    begun = {"response": whole | {"status": "in_progress", "output": [], "usage": None}}
    found = [("created", begun), ("in_progress", begun)]
    for index, item in enumerate(whole["output"]):
        found += [(name, {"output_index": index} | more) for name, more in _item_events(item)]
    for number, (name, more) in enumerate([*found, ("completed", {"response": whole})]):
        yield {"type": f"response.{name}", "sequence_number": number, **more}


def _item_events(item):
    kind, of = item["type"], {"item_id": item["id"]}
    field = _STREAMED.get(kind)
    empty = {"message": {"content": []}, "reasoning": {"summary": []}}.get(kind, {})
    yield "output_item.added", {"item": item | ({field: ""} if field else empty)}
    if field:
        yield from ((f"{kind}_{field}.delta", of | {"delta": p}) for p in pieces(item[field]))
        yield f"{kind}_{field}.done", of | {field: item[field]}
    elif kind == "message":
        for at, part in enumerate(item["content"]):
            where = of | {"content_index": at, "logprobs": []}
            yield from _part_events("content_part", "output_text", where, part)
    elif kind == "reasoning":
        for at, part in enumerate(item["summary"]):
            where = of | {"summary_index": at}
            yield from _part_events("reasoning_summary_part", "reasoning_summary_text", where, part)
    yield "output_item.done", {"item": item}


def _part_events(name, text_name, where, part):
    yield f"{name}.added", where | {"part": part | {"text": ""}}
    yield from ((f"{text_name}.delta", where | {"delta": piece}) for piece in pieces(part["text"]))
    yield f"{text_name}.done", where | {"text": part["text"]}
    yield f"{name}.done", where | {"part": part}
