"""OpenAI Chat Completions, as the provider speaks it."""

import json

from support.upstream.script import Raw, Thinking, new_id, pieces, require

USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


def error(message, kind):
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


stream_error = error


def check(body, stored):
    require(body.get("tools") != [] and body.get("functions") != [], "tools: empty array")
    names = [tool[tool["type"]]["name"] for tool in body.get("tools") or []]
    for field in ("tool_choice", "parallel_tool_calls"):
        require(names or field not in body, f"{field} is only allowed when tools are specified")
    if isinstance(choice := body.get("tool_choice"), dict):
        for each in choice.get("allowed_tools", {"tools": [choice]})["tools"]:
            require(each[each["type"]]["name"] in names, "tool_choice names an absent tool")
    require(body.get("stream") or "stream_options" not in body, "stream_options needs stream")
    waiting = set()
    for message in body["messages"]:
        if message["role"] == "tool":
            require(message["tool_call_id"] in waiting, "a tool message answers no call")
            waiting.remove(message["tool_call_id"])
            continue
        require(not waiting, "tool_calls must be followed by tool messages")
        require(message.get("tool_calls") != [], "tool_calls: empty array")
        waiting = {call["id"] for call in message.get("tool_calls") or []}
        called = waiting or message.get("function_call")
        require(called or message.get("content") is not None, "content: expected a string")
    require(not waiting, "tool_calls must be followed by tool messages")


def answer(body, parts, stored):
    message, reason = {"role": "assistant", "content": None, "refusal": None}, "stop"
    for part in parts:
        match part:
            case str():
                message["content"] = (message["content"] or "") + part
            case Thinking(text):
                message["reasoning_content"] = text
            case Raw(fields):
                message |= fields
            case (name, arguments) if "functions" in body:
                reason = "function_call"
                message[reason] = {"name": name, "arguments": json.dumps(arguments)}
            case (name, arguments):
                reason = "tool_calls"
                message.setdefault(reason, []).append(_call(body, name, arguments))
    return {
        "id": new_id("chatcmpl-"),
        "object": "chat.completion",
        "created": 1,
        "model": body["model"],
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": reason}],
        "usage": USAGE,
    }


def _call(body, name, arguments):
    if {"type": "custom", "custom": {"name": name}} in body.get("tools", []):
        call = {"type": "custom", "custom": {"name": name, "input": arguments}}
    else:
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call = {"type": "function", "function": {"name": name, "arguments": text}}
    return {"id": new_id("call_"), **call}


def events(body, whole):
    head = whole | {"object": "chat.completion.chunk", "usage": None}
    [choice] = whole["choices"]
    for delta in _deltas(choice["message"]):
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    end = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    yield head | {"choices": [end]}
    if (body.get("stream_options") or {}).get("include_usage"):
        yield head | {"choices": [], "usage": USAGE}
    yield "[DONE]"


def _deltas(message):
    yield {"role": "assistant", "content": "", "refusal": None}
    for field in ("reasoning_content", "content"):
        yield from ({field: piece} for piece in pieces(message.get(field) or ""))
    for field in message.keys() - {"role", "reasoning_content", "content", "tool_calls"}:
        if field == "function_call":
            yield {field: message[field] | {"arguments": ""}}
            yield from ({field: {"arguments": p}} for p in pieces(message[field]["arguments"]))
        elif message[field]:
            yield {field: message[field]}
    for index, call in enumerate(message.get("tool_calls", [])):
        kind = call["type"]
        field = "arguments" if kind == "function" else "input"
        yield {"tool_calls": [call | {"index": index, kind: call[kind] | {field: ""}}]}
        for piece in pieces(call[kind][field]):
            yield {"tool_calls": [{"index": index, kind: {field: piece}}]}
