"""Anthropic Messages, as the provider speaks it."""

import json

from support.upstream.script import Raw, Thinking, new_id, pieces, require, signature


def error(message, kind):
    return {"type": "error", "error": {"type": kind, "message": message}}


stream_error = error


def check(body, stored):
    names = [tool.get("name") for tool in body.get("tools") or []]
    if choice := body.get("tool_choice"):
        require(names, "tool_choice may only be specified while providing tools")
        require(choice.get("name", names[0]) in names, "tool_choice names an absent tool")
    servers = {server["name"] for server in body.get("mcp_servers") or []}
    toolsets = {tool.get("mcp_server_name") for tool in body.get("tools") or []}
    require(toolsets - {None} <= servers, "an mcp_toolset names an absent server")
    waiting = set()
    for message in body["messages"]:
        content = message["content"]
        require(content, "messages must have non-empty content")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        for block in blocks:
            kind = block["type"]
            if kind == "tool_result":
                require(block["tool_use_id"] in waiting, "a tool_result answers no tool_use")
                waiting.remove(block["tool_use_id"])
            elif message["role"] == "user":
                require(not waiting, "tool_result blocks must come first")
            elif kind == "tool_use":
                require(isinstance(block["input"], dict), "tool_use.input must be an object")
                waiting.add(block["id"])
            if kind == "text":
                require(block["text"], "text content blocks must be non-empty")
            elif kind == "thinking":
                require(block["signature"] == signature(block["thinking"]), "invalid signature")
        require(message["role"] == "assistant" or not waiting, "a tool_use has no tool_result")
    require(not waiting, "a tool_use has no tool_result")


def answer(body, parts, stored):
    content = [_block(part) for part in parts]
    called = any(block["type"] == "tool_use" for block in content)
    return {
        "id": new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": content,
        "stop_reason": "tool_use" if called else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 10, "output_tokens": 5},
    }


def _block(part):
    match part:
        case str():
            return {"type": "text", "text": part}
        case Thinking(text):
            return {"type": "thinking", "thinking": text, "signature": signature(text)}
        case Raw(block):
            return block
        case (name, arguments):
            return {"type": "tool_use", "id": new_id("toolu_"), "name": name, "input": arguments}


def events(body, whole):
    begun = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": whole | begun}
    yield {"type": "ping"}
    for index, block in enumerate(whole["content"]):
        empty, deltas = _split(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 5}}
    yield {"type": "message_stop"}


def _split(block):
    """Return the fields that the block starts without, and the deltas that fill them."""
    match block:
        case {"type": "text", "text": text}:
            cited = block.get("citations") or []
            deltas = [{"type": "citations_delta", "citation": each} for each in cited]
            deltas += [{"type": "text_delta", "text": piece} for piece in pieces(text)]
            return {"text": ""} | ({"citations": []} if cited else {}), deltas
        case {"type": "thinking", "thinking": text, "signature": signed}:
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(text)]
            deltas.append({"type": "signature_delta", "signature": signed})
            return {"thinking": "", "signature": ""}, deltas
        case {"input": arguments}:
            text = ["", *pieces(json.dumps(arguments) if arguments else "")]
            return {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in text]
    return {}, []
