"""Anthropic Messages."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pratique_client.adapters import hosted
from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.adapters.transcript import Entry, Role
from pratique_client.models import Json
from pratique_client.proxy.exchange import Changes, Ending, Event, Prompt, UpstreamFailed
from pratique_client.proxy.formats import reading, signatures
from pratique_client.proxy.formats.answering import Answering, Text, arguments_text, named_event
from pratique_client.proxy.formats.reading import without
from pratique_client.tools import Tool

# The types of tool that the agent runs. The provider is taken to run any other.
_AGENT_RUNS = re.compile(r"custom|(bash|text_editor|computer|memory|wait)_\d+")
# Sets of tools that the agent runs. The request does not list their members, so a set stays on
# offer, and each call is decided as `SET.MEMBER`.
_TOOLSET = re.compile(r"(browser|computer)_toolset_\d+")
_HOSTED_BLOCK = re.compile(r"(server|mcp)_tool_use|\w+_tool_result|mcp_tool_listing")
_CUT_OFF = ("max_tokens", "model_context_window_exceeded", "refusal", "server_timeout")
_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


@dataclass
class _Block:
    """A content block that is arriving. `index` is where the agent has it: nowhere, for a call."""

    written: Json
    index: int | None = None
    text: Text | None = None
    arguments: str = ""


class Messages(Answering):
    path = "/v1/messages"

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        reading.refuse_fields(
            body,
            thread="send the whole conversation in `messages`",
            resumption="its token can hold part of a tool call",
        )
        self._shown: list[Json] = []
        entries = reading.content_entries("system", body.get("system"))
        for message in body["messages"]:
            entries += _entries(reading.role_of(message), reading.parts_of(message["content"]))
        declared = [tool for tool in body.get("tools") or [] if not _always_offered(tool)]
        own = [reading.tool_of(tool["name"], tool) for tool in declared if _agent_runs(tool)]
        others = [_name(tool) for tool in declared if not _agent_runs(tool)]
        others += [_server_name(server["name"]) for server in body.get("mcp_servers") or []]
        reading.refuse_shared_names([tool.name for tool in own], others)
        last = [
            b for message in body["messages"][-2:] for b in reading.parts_of(message["content"])
        ]
        self.prompt = Prompt(
            entries=entries,
            tools=own,
            provider_tools=[Tool(name) for name in dict.fromkeys(others)],
            stream=bool(body.get("stream")),
            one_call=bool((body.get("tool_choice") or {}).get("disable_parallel_tool_use")),
            user=(body.get("metadata") or {}).get("user_id") or "",
            failed={block["tool_use_id"] for block in last if _is_error(block)},
        )

    def _reset(self) -> None:
        super()._reset()
        self._blocks: list[_Block] = []
        self._open: dict[int, _Block] = {}  # by the provider's index
        self._stop: Json = {}  # why the round ended
        self._notes: Json = {}  # what else the provider said as it ended

    def _upstream_body(self, changes: Changes) -> Json:
        messages = [_for_provider(message, changes.results) for message in self._body["messages"]]
        if changes.news:  # before the start of an answer, if the agent has written one
            at = len(messages) - (messages[-1]["role"] == "assistant")
            messages.insert(at, {"role": "user", "content": changes.news})
        return _offering(self._body, changes) | {"messages": [*messages, *self._later]}

    def feed(self, event: Event) -> Sequence[Event]:
        return [named_event(each) for each in self._events(json.loads(event.data))]

    def take(self, body: Json) -> None:
        list(self._events({"type": "message_start", "message": body}))
        self._complete = True

    def _events(self, event: Json) -> Iterator[Json]:
        match event["type"]:
            case "message_start":
                yield from self._start(event["message"])
            case "content_block_start":
                yield from self._start_block(event["index"], event["content_block"])
            case "content_block_delta":
                yield from self._add(self._open[event["index"]], event["delta"])
            case "content_block_stop":
                yield from self._stop_block(self._open.pop(event["index"]))
            case "message_delta":
                self._stop |= event["delta"]
                self._notes |= without(event, "type", "delta", "usage")
                self._usage[-1] |= reading.without_nulls(event.get("usage") or {})
            case "message_stop":
                self._complete = not self._open
            case "ping":
                yield event
            case "error":
                raise UpstreamFailed([named_event(event)])
            case kind:
                reading.unknown("an event", kind)

    def _start(self, message: Json) -> Iterator[Json]:
        ends = [name for name in message if name.startswith("stop_") or name == "container"]
        self._stop = {name: message[name] for name in ends}
        self._usage[-1] = dict(message.get("usage") or {})
        if not self._head:
            self._head = without(message, "incomplete_content") | dict.fromkeys(ends)
            yield {"type": "message_start", "message": self._head | {"content": []}}
        for block in message["content"]:
            yield from self._start_block(-1, block)
            yield from self._stop_block(self._open.pop(-1))

    def _start_block(self, index: int, written: Json) -> Iterator[Json]:
        block = self._open[index] = _Block(dict(written))
        self._blocks.append(block)
        if written["type"] == "tool_use":
            return
        if written["type"] == "text":
            block.text, block.written["text"] = self._new_text(), ""
        elif written["type"] == "thinking":
            block.text = Text(self._tainted)
            block.written |= {"thinking": "", "signature": ""}
        else:
            self._tainted |= any(entry.role != "model" for entry in _block_entries(written))
        block.index = len(self._shown)
        self._shown.append(block.written)
        yield _event("start", block.index, content_block=dict(block.written))
        if block.text:
            kind = written["type"]
            yield from self._add(block, {"type": f"{kind}_delta", kind: written[kind]})
        if written["type"] == "thinking":
            block.written["signature"] = written.get("signature") or ""

    def _add(self, block: _Block, delta: Json) -> Iterator[Json]:
        written = block.written
        match delta["type"], written["type"]:
            case ("text_delta", "text") | ("thinking_delta", "thinking") if block.text:
                name = written["type"]
                written[name] += delta[name]
                if not (text := block.text.feed(delta[name])):
                    return
                delta = delta | {name: text}
            case "citations_delta", "text":
                written["citations"] = [*(written.get("citations") or []), delta["citation"]]
            case "input_json_delta", "tool_use" | "server_tool_use" | "mcp_tool_use":
                block.arguments += delta["partial_json"]
            case "signature_delta", "thinking":  # sent once all of the thinking is known
                written["signature"] = delta["signature"]
                return
            case "signature_delta" | "compaction_delta", "compaction":
                written |= without(delta, "type")
            case kind, _:
                reading.unknown("a piece of a content block", kind)
        if block.index is not None:
            yield _event("delta", block.index, delta=delta)

    def _stop_block(self, block: _Block) -> Iterator[Json]:
        if block.index is None:
            return
        if block.text:
            kind = block.written["type"]
            if rest := block.text.close():
                yield _event("delta", block.index, delta={"type": f"{kind}_delta", kind: rest})
            shown = block.written | {kind: block.text.shown}
            if kind == "thinking":
                shown = signatures.with_thinking(block.written, block.text.shown)
                delta = {"type": "signature_delta", "signature": shown["signature"]}
                yield _event("delta", block.index, delta=delta)
            self._shown[block.index] = shown
        else:
            if block.arguments:
                block.written["input"] = json.loads(block.arguments)
            self._brought_in(_block_entries(block.written))
        yield _event("stop", block.index)

    def _calls(self) -> list[ProposedCall]:
        if self._stop.get("stop_reason") in _CUT_OFF:
            return []
        held = (block for block in self._blocks if block.index is None)
        return [_call(block.written, block.arguments) for block in held]

    def answer_calls(self, texts: Mapping[str, str]) -> None:
        calls = self._calls()
        said = [b.written for b in self._blocks if b.index is not None]
        said = [block for block in said if block["type"] != "text" or block["text"].strip()]
        uses = [self._tool_use(call) for call in calls]
        results = [
            {"type": "tool_result", "tool_use_id": use["id"], "content": texts[use["id"]]}
            | {"is_error": True}
            | {name: use[name] for name in use.keys() & {"toolset_name"}}
            for use in uses
        ]
        self._later.append({"role": "assistant", "content": [*said, *uses]})
        self._later.append({"role": "user", "content": results})

    def _tool_use(self, call: ProposedCall) -> Json:
        """Return a call's block. The provider takes nothing but an object as its input."""
        written = next((b.written for b in self._blocks if b.written.get("id") == call.id), None)
        if written is None:
            toolset, _, name = call.tool.rpartition(".")
            member = toolset in ("browser", "computer")
            written = {"type": "tool_use", "id": call.id, "name": name if member else call.tool}
            written |= {"toolset_name": toolset} if member else {}
        parsed = reading.call_of(call.id, call.tool, arguments_text(call)).arguments
        return written | {"input": {} if isinstance(parsed, str) else parsed}

    def end(self, calls: Sequence[ProposedCall], notice: str, changes: Changes) -> Ending:
        usage = self._total_usage(input_tokens=0, output_tokens=0)
        head = self._head or {
            "id": f"msg_{self._own_id(calls, notice)}",
            "type": "message",
            "role": "assistant",
            "model": self._body.get("model"),
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": usage,
        }
        blocks: list[Json] = [{"type": "text", "text": self._paragraph(notice)}] if notice else []
        blocks += map(self._tool_use, calls)
        reason = self._stop.get("stop_reason")
        reason = "tool_use" if calls else "end_turn" if reason in (None, "tool_use") else reason
        stop = {"stop_sequence": None} | self._stop | {"stop_reason": reason}
        events = [] if self._head else [{"type": "message_start", "message": head}]
        for index, block in enumerate(blocks, start=len(self._shown)):
            events += _whole_block(index, block)
        events.append(self._notes | {"type": "message_delta", "delta": stop, "usage": usage})
        events.append({"type": "message_stop"})
        content = [*self._shown, *blocks]
        body = head | stop | {"content": content, "usage": usage}
        return Ending([named_event(event) for event in events], body, _entries("model", content))

    @staticmethod
    def error(status: int, message: str) -> Json:
        kind = _ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def error_events(self, status: int, message: str) -> Sequence[Event]:
        return [named_event(self.error(status, message))]


def _event(kind: str, index: int, **fields: Json) -> Json:
    return {"type": f"content_block_{kind}", "index": index, **fields}


def _whole_block(index: int, block: Json) -> Iterator[Json]:
    if block["type"] == "text":
        yield _event("start", index, content_block=block | {"text": ""})
        yield _event("delta", index, delta={"type": "text_delta", "text": block["text"]})
    else:
        yield _event("start", index, content_block=block | {"input": {}})
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield _event("delta", index, delta=delta)
    yield _event("stop", index)


def _entries(role: Role, blocks: list[Json]) -> list[Entry]:
    """Return a message's entries, with its text after any results and before any calls."""
    content = reading.content_entries(role, [b for b in blocks if reading.is_content(b)])
    others = [b for b in blocks if not reading.is_content(b) and b["type"] != "tool_use"]
    calls = [_call(block).entry for block in blocks if block["type"] == "tool_use"]
    return [*(entry for block in others for entry in _block_entries(block)), *content, *calls]


def _block_entries(block: Json) -> list[Entry]:
    """Return the entries of a block that is no text, file or call."""
    match kind := block["type"]:
        case "tool_result":
            return [reading.result_entry(block["tool_use_id"], block.get("content"))]
        case "thinking":
            return reading.reasoning_entries(block["thinking"], block.get("signature"))
        case "redacted_thinking":
            return reading.reasoning_entries("", block["data"])
        case "compaction":
            sealed = block.get("encrypted_content")
            return reading.reasoning_entries(block.get("content") or "", sealed)
        case "fallback" | "tool_removal":
            return []
        case "tool_addition" if "definition" not in block["tool"]:  # else it is in no list of tools
            return []
        case _ if _HOSTED_BLOCK.fullmatch(kind):
            found = block.get("content") if kind == "web_search_tool_result" else None
            pages = reading.cited_entries(found) if isinstance(found, list) else []
            name = block["name"] if kind == "server_tool_use" else kind
            return [*reading.hosted_entries(name, block), *pages]
        case _:
            return reading.unknown("a content block", kind)


def _call(block: Json, arguments: str = "") -> ProposedCall:
    name = ".".join(filter(None, [block.get("toolset_name"), block["name"]]))
    return reading.call_of(block["id"], name, arguments or block.get("input") or {})


def _is_error(block: Json) -> bool:
    failed = block.get("is_error") or block.get("status") == "failed"
    return block["type"] == "tool_result" and bool(failed)


def _for_provider(message: Json, results: Mapping[Entry, str]) -> Json:
    """Return a message with its thinking as it was signed, and these texts for those results."""

    def replaced(block: Json) -> Json:
        is_result = results and block["type"] == "tool_result"
        text = results.get(_block_entries(block)[0]) if is_result else None
        return signatures.restored(block) if text is None else block | {"content": text}

    content = message["content"]
    return message if isinstance(content, str) else message | {"content": [*map(replaced, content)]}


def _agent_runs(tool: Json) -> bool:
    return bool(_AGENT_RUNS.fullmatch(tool.get("type") or "custom"))


def _always_offered(tool: Json) -> bool:
    kind = tool.get("type") or "custom"
    return bool(_TOOLSET.fullmatch(kind)) or hosted.needs_no_gate(kind)


def _server_name(name: str) -> str:
    return f"mcp.{name}"


def _name(tool: Json) -> str:
    if tool.get("type") == "mcp_toolset":
        return _server_name(tool["mcp_server_name"])
    name: str = tool.get("name") or tool["type"]
    return name


def _offering(body: Json, changes: Changes) -> Json:
    """Return the request with only the tools to keep, and no field that names another."""
    body = dict(body)
    if servers := body.pop("mcp_servers", None):
        kept = [server for server in servers if _server_name(server["name"]) in changes.tools]
        body |= {"mcp_servers": kept} if kept else {}
    if not body.get("tools"):
        return body
    kept = []
    for tool in body["tools"]:
        if _always_offered(tool) or _name(tool) in changes.tools:
            kept.append(tool)
        elif tool.get("cache_control") and kept and not kept[-1].get("defer_loading"):
            kept[-1] = kept[-1] | {"cache_control": tool["cache_control"]}
    if not kept:
        return without(body, "tools", "tool_choice")
    choice = body.get("tool_choice") or {}
    if choice.get("type") == "tool" and choice["name"] not in map(_name, kept):
        body["tool_choice"] = without(choice, "name") | {"type": "auto"}
    return body | {"tools": kept}
