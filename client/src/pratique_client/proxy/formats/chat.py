"""OpenAI Chat Completions."""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence

from pratique_client._transport.session import stable_key
from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.adapters.transcript import Entry
from pratique_client.models import Json
from pratique_client.proxy.exchange import (
    Changes,
    Ending,
    Event,
    NotUnderstood,
    Prompt,
    UpstreamFailed,
)
from pratique_client.proxy.formats import reading
from pratique_client.proxy.formats.answering import (
    Answering,
    Text,
    added,
    arguments_text,
    openai_error,
)
from pratique_client.proxy.formats.reading import without
from pratique_client.streaming import filter_stream
from pratique_client.tools import Tool

_REASONING = ("reasoning_content", "reasoning")  # as other servers than OpenAI's name it
_TEXTS = (*_REASONING, "content", "refusal")
_DETAILS = "reasoning_details"  # OpenRouter's copy of the reasoning, which may be signed
_CALLS = ("tool_calls", "function_call")
_CUT_OFF = ("length", "content_filter")
_SEARCH = "web_search"


class ChatCompletions(Answering):
    path = "/v1/chat/completions"
    error = staticmethod(openai_error)

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        if body.get("n") not in (None, 1):
            raise NotUnderstood("Pratique does not support `n` above 1: ask once for each answer.")
        self._legacy = bool(body.get("functions")) and not body.get("tools")
        self._shown: Json = {}  # the message so far, without its calls
        self._read = list(_read(body["messages"]))
        declared = [*(body.get("tools") or []), *map(_function, body.get("functions") or [])]
        own = [tool for tool in declared if tool["type"] in ("function", "custom")]
        hosted = [_name(tool) for tool in declared if tool["type"] not in ("function", "custom")]
        hosted += [_SEARCH] if body.get("web_search_options") is not None else []
        reading.refuse_shared_names([_name(tool) for tool in own], hosted)
        self._custom = {_name(tool) for tool in own if tool["type"] == "custom"}
        self.prompt = Prompt(
            entries=[entry for entries in self._read for entry in entries],
            tools=[reading.tool_of(_name(tool), tool | tool[tool["type"]]) for tool in own],
            provider_tools=[Tool(name) for name in hosted],
            stream=bool(body.get("stream")),
            one_call=self._legacy or body.get("parallel_tool_calls") is False,
            user=body.get("safety_identifier") or body.get("user") or "",
        )

    def _reset(self) -> None:
        super()._reset()
        self._written: Json = {}  # the round's message as the model wrote it, without its calls
        self._held: list[Json] = []
        self._latest: dict[object, Json] = {}  # the call that a piece with this index adds to
        self._texts: dict[str, Text] = {}
        self._finish: Json = {}

    def _upstream_body(self, changes: Changes) -> Json:
        messages = [
            message | {"content": changes.results[entries[0]]}
            if entries and entries[0] in changes.results
            else message
            for message, entries in zip(self._body["messages"], self._read, strict=True)
        ]
        news = [{"role": "user", "content": changes.news}] if changes.news else []
        # This format does not say when the provider searches, so any text may follow a search.
        self._tainted |= any(tool.name in changes.tools for tool in self.prompt.provider_tools)
        return _offering(self._body, changes) | {"messages": [*messages, *news, *self._later]}

    def feed(self, event: Event) -> Sequence[Event]:
        if event.data.strip() == "[DONE]":
            return []
        chunk = json.loads(event.data)
        if chunk.get("error"):
            raise UpstreamFailed([Event(json.dumps({"error": chunk["error"]}))])
        return [Event(json.dumps(each)) for each in self._chunks(chunk, "delta")]

    def take(self, body: Json) -> None:
        list(self._chunks(body, "message"))

    def _chunks(self, chunk: Json, field: str) -> Iterator[Json]:
        """Take a chunk or a whole answer, and yield what the agent may have of it."""
        self._usage[-1] = chunk.get("usage") or self._usage[-1]
        if not chunk.get("choices"):
            return
        if len(chunk["choices"]) > 1 or chunk["choices"][0].get("index"):
            raise NotUnderstood("The provider sent several answers to one request.")
        [choice], first = chunk["choices"], not self._head
        self._head = self._head or without(chunk, "choices", "usage")
        delta = choice.get(field) or {}
        shown = self._take_delta(delta)
        rest = without(choice, "delta", "message", "finish_reason")
        if any(delta.get(name) for name in _CALLS):
            rest["logprobs"] = None  # they would spell out the call
        if choice.get("finish_reason") or field == "message":
            self._complete = True
            self._finish = rest | {"finish_reason": choice.get("finish_reason")}
            for name, text in self._close_texts().items():
                shown[name] = shown.get(name, "") + text
            if self._tainted and (details := self._written.get(_DETAILS)):
                shown[_DETAILS] = _without_images(details)
                self._shown[_DETAILS] = added(self._shown.get(_DETAILS), shown[_DETAILS])
        if shown or first:
            delta = {"role": "assistant"} | shown if first else shown
            choices = [rest | {"delta": delta, "finish_reason": None}]
            yield without(chunk, "usage") | {"id": self._head.get("id"), "choices": choices}

    def _take_delta(self, delta: Json) -> Json:
        shown = {}
        self._brought_in(_cited(delta))
        for name, value in delta.items():
            if not value or name == "role":
                continue
            if name == "tool_calls":
                for piece in value:
                    self._hold(piece)
            elif name == "function_call":
                self._hold({"index": name, "function": value})
            elif name in _TEXTS and isinstance(value, str):
                self._written[name] = self._written.get(name, "") + value
                shown[name] = self._show_text(name, value)
            elif name in _TEXTS or "tool" in name or "call" in name:
                reading.unknown("a field of the answer", name)
            else:
                self._written[name] = added(self._written.get(name), value)
                if not (name == _DETAILS and self._tainted):  # else held until the round ends
                    self._shown[name] = added(self._shown.get(name), value)
                    shown[name] = value
        return {name: value for name, value in shown.items() if value}

    def _show_text(self, name: str, piece: str) -> str:
        if name not in self._texts:
            self._texts[name] = Text(self._tainted)
            piece = f"\n\n{piece}" if self._shown.get(name) else piece  # after an earlier round's
        text = self._texts[name].feed(piece)
        self._shown[name] = self._shown.get(name, "") + text
        return text

    def _close_texts(self) -> dict[str, str]:
        held = {name: rest for name, text in self._texts.items() if (rest := text.close())}
        self._shown |= {name: self._shown[name] + rest for name, rest in held.items()}
        return held

    def _hold(self, piece: Json) -> None:
        """Add a piece to its call. Some servers leave out `index`, or give every call the same."""
        index, call_id = piece.get("index"), piece.get("id")
        call = self._latest.get(index)
        if (
            call is None
            or not self.prompt.stream
            or (call_id and call_id != call.get("id", call_id))
        ):
            call = self._latest[index] = {}
            self._held.append(call)
        for name, value in without(piece, "index").items():
            if name not in ("function", "custom"):
                call |= {name: value} if value else {}
                continue
            for field, text in (value or {}).items():
                known = call.setdefault(name, {}).get(field) or ""
                if text and not (field == "name" and text == known):
                    call[name][field] = known + text if known else text

    def _calls(self) -> list[ProposedCall]:
        if self._finish.get("finish_reason") in _CUT_OFF:
            return []
        for call in self._held:
            call.setdefault("id", f"call_{secrets.token_hex(12)}")
        return [_call(call) for call in self._held]

    def answer_calls(self, texts: Mapping[str, str]) -> None:
        calls = self._calls()
        written = without(self._written, "annotations", "audio")
        self._later.append({"role": "assistant", "content": None} | written | self._fields(calls))
        for call in calls:
            result = {"role": "function", "name": call.tool}
            result = result if self._legacy else {"role": "tool", "tool_call_id": call.id}
            self._later.append(result | {"content": texts[call.id]})

    def id_for(self, call: ProposedCall) -> str:
        return _legacy_id(call, self.prompt.entries[-1:]) if self._legacy else call.id

    def end(self, calls: Sequence[ProposedCall], notice: str, changes: Changes) -> Ending:
        if self._legacy and len(calls) > 1:
            raise NotUnderstood("An answer to a request with `functions` holds only one call.")
        head = self._head or {
            "id": f"chatcmpl-{self._own_id(calls, notice)}",
            "created": 0,
            "model": self._body.get("model"),
        }
        text, fields = self._shown.get("content", ""), self._fields(calls)
        notice = f"\n\n{notice}" if text and notice else notice
        content = text + notice or (None if calls else "")
        message = {"role": "assistant", "refusal": None} | self._shown | fields
        message["content"] = content
        reason = self._finish.get("finish_reason")
        reason = next(iter(fields), "stop" if reason in (None, *_CALLS) else reason)
        choice = {"index": 0, "logprobs": None} | self._finish | {"finish_reason": reason}
        usage = self._total_usage(prompt_tokens=0, completion_tokens=0, total_tokens=0)
        body = head | {"object": "chat.completion", "choices": [choice | {"message": message}]}

        deltas: list[Json] = [] if self._head else [{"role": "assistant"}]
        deltas += [{"content": notice}] if notice else []
        deltas += [fields] if "function_call" in fields else []
        numbered = enumerate(fields.get("tool_calls", []))
        deltas += [{"tool_calls": [call | {"index": index}]} for index, call in numbered]
        chunks: list[Json] = [
            {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas
        ]
        chunks.append({"choices": [choice | {"delta": {}, "logprobs": None}]})
        if (self._body.get("stream_options") or {}).get("include_usage"):
            chunks.append({"choices": [], "usage": usage})
        elif any(self._usage):
            chunks[-1]["usage"] = usage
        head = head | {"object": "chat.completion.chunk"}
        events = [*(Event(json.dumps(head | chunk)) for chunk in chunks), Event("[DONE]")]
        entries = _entries(message, self.prompt.entries[-1:])
        return Ending(events, body | {"usage": usage}, entries)

    def _fields(self, calls: Sequence[ProposedCall]) -> Json:
        """Return the fields of a message that makes these calls."""
        held = {call.get("id"): call for call in self._held}
        written = []
        for call in calls:
            original = held.get(call.id, {})
            if "custom" in original or (not original and call.tool in self._custom):
                kind, given = "custom", {"input": call.parsed()["input"]}
            else:
                kind, given = "function", {"arguments": arguments_text(call)}
            more = without(original, "function", "custom")  # such as Gemini's thought signature
            written.append(more | {"id": call.id, "type": kind, kind: {"name": call.tool} | given})
        if self._legacy and written:
            return {"function_call": written[0]["function"]}
        return {"tool_calls": written} if written else {}

    def error_events(self, status: int, message: str) -> Sequence[Event]:
        return [Event(json.dumps(self.error(status, message)))]


def _read(messages: list[Json]) -> Iterator[list[Entry]]:
    """Yield the entries of each message."""
    last: list[Entry] = []
    for message in messages:
        entries = _entries(message, last)
        last = entries[-1:] or last
        yield entries


def _entries(message: Json, before: Sequence[Entry]) -> list[Entry]:
    """Return a message's entries. `before` holds the entry that precedes it, if there is one."""
    content = message.get("content")
    if message["role"] == "tool":
        return [reading.result_entry(message["tool_call_id"], content)]
    if message["role"] == "function":
        return [reading.result_entry(before[0].id if before else "", content)]
    thought = next((message[name] for name in _REASONING if message.get(name)), "")
    entries = [
        *reading.reasoning_entries(thought, (message.get("audio") or {}).get("id")),
        *reading.content_entries(reading.role_of(message), content or message.get("refusal")),
        *(_call(call).entry for call in message.get("tool_calls") or []),
    ]
    if function := message.get("function_call"):
        call = _call({"id": "none", "function": function})
        entries.append(Entry("model", call.text, _legacy_id(call, before)))
    return entries


def _legacy_id(call: ProposedCall, before: Sequence[Entry]) -> str:
    """Return an id for a `function_call`, which has none."""
    return f"call_{stable_key(call.text, [entry.key for entry in before])[:24]}"


def _call(call: Json) -> ProposedCall:
    match call.get("type") or ("custom" if call.get("custom") else "function"):
        case "function":
            function = call["function"]
            return reading.call_of(call["id"], function["name"], function.get("arguments") or "")
        case "custom":
            arguments = {"input": call["custom"].get("input") or ""}
            return reading.call_of(call["id"], call["custom"]["name"], arguments)
        case kind:
            return reading.unknown("a tool call", kind)


def _without_images(details: list[Json]) -> list[Json]:
    """Return reasoning details, or only the encrypted ones if their text would need filtering."""
    text = "".join(each.get("text") or each.get("summary") or "" for each in details)
    if "".join(filter_stream([text])) == text:
        return details
    return [each for each in details if each.get("type") == "reasoning.encrypted"]


def _cited(message: Json) -> list[Entry]:
    notes = message.get("annotations") or []
    return reading.cited_entries(note.get("url_citation") or {} for note in notes)


def _function(definition: Json) -> Json:
    return {"type": "function", "function": definition}


def _name(tool: Json) -> str:
    kind: str = tool["type"]
    return tool[kind]["name"] if kind in ("function", "custom") else kind


def _offering(body: Json, changes: Changes) -> Json:
    """Return the request with only the tools to keep, and no field that names another."""
    body = without(body, *([] if _SEARCH in changes.tools else ["web_search_options"]))
    if functions := body.get("functions"):
        body["functions"] = [each for each in functions if each["name"] in changes.tools]
        choice = body.get("function_call")
        if not body["functions"]:
            body = without(body, "functions", "function_call")
        elif isinstance(choice, dict) and choice["name"] not in changes.tools:
            del body["function_call"]
    if tools := body.get("tools"):
        body["tools"] = [tool for tool in tools if _name(tool) in changes.tools]
        if not body["tools"]:
            return without(body, "tools", "tool_choice", "parallel_tool_calls")
        match body.get("tool_choice"):
            case {"type": "allowed_tools", "allowed_tools": allowed}:
                kept = [tool for tool in allowed["tools"] if _name(tool) in changes.tools]
                narrowed = body["tool_choice"] | {"allowed_tools": allowed | {"tools": kept}}
                body["tool_choice"] = narrowed if kept else "none"
            case dict(choice) if _name(choice) not in changes.tools:
                del body["tool_choice"]
    return body
