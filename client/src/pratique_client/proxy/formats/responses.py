"""OpenAI Responses."""

import json
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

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
from pratique_client.proxy.formats import reading, response_tools
from pratique_client.proxy.formats import response_items as items
from pratique_client.proxy.formats.answering import Answering, Text, named_event, openai_error
from pratique_client.proxy.formats.reading import without
from pratique_client.proxy.formats.response_events import (
    PART_EVENTS,
    TEXT_EVENTS,
    item_key,
    text_delta,
    text_field,
    whole_item,
)
from pratique_client.proxy.formats.response_history import GAP, OWN, Stored, for_provider
from pratique_client.tools import Tool

_NO_USAGE = {
    "input_tokens": 0,
    "input_tokens_details": {"cached_tokens": 0},
    "output_tokens": 0,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 0,
}


@dataclass
class _Item:
    """An output item that is arriving. `index` is where the agent has it: nowhere, for a call."""

    written: Json
    index: int | None = None
    done: bool = False
    texts: dict[tuple[str, int], Text] = field(default_factory=dict)  # by list and place in it


class Responses(Answering):
    path = "/v1/responses"
    error = staticmethod(openai_error)

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        reading.refuse_fields(
            body,
            background="the answer would be fetched later, unchecked",
            conversation="the provider would keep refused calls in it. Use `previous_response_id`",
            prompt="a stored prompt can hold tools and text that it cannot see",
        )
        given = body.get("input") or []
        self._input = [{"role": "user", "content": given}] if isinstance(given, str) else given
        self._shown: list[Json] = []
        self._sent = 0  # events
        previous = body.get("previous_response_id") or ""

        entries = reading.content_entries("system", body.get("instructions"))
        entries += (entry for item in self._input for entry in items.entries_of(item))
        tools = [tool for each in (body, *self._input) for tool in response_tools.listed_in(each)]
        declared = [
            pair
            for pair in response_tools.declared(tools)
            if not response_tools.always_offered(pair[1])
        ]
        kinds = {(tool["type"], response_tools.agent_runs(tool)) for _, tool in declared}
        reading.refuse_shared_names(
            *(
                [n for n, t in declared if (t["type"], response_tools.agent_runs(t)) == k]
                for k in kinds
            )
        )
        self._tools = {name: tool for name, tool in declared if response_tools.agent_runs(tool)}
        self._hosted_tools = {name: None for name, _ in declared if name not in self._tools}
        results = filter(items.is_result, self._input)
        self.prompt = Prompt(
            entries=entries,
            tools=[reading.tool_of(name, tool) for name, tool in self._tools.items()],
            provider_tools=[Tool(name) for name in self._hosted_tools],
            stream=bool(body.get("stream")),
            previous=previous,
            one_call=body.get("parallel_tool_calls") is False,
            user=body.get("safety_identifier") or body.get("user") or "",
            notes=Stored.keys(previous),
            failed={item["call_id"] for item in results if item.get("status") == "failed"},
        )

    def _reset(self) -> None:
        super()._reset()
        self._items: dict[object, _Item] = {}
        self._last: Json = {}  # the round's response, once it has ended

    def _upstream_body(self, changes: Changes) -> Json:
        stored = Stored.read(self.prompt.previous, changes.notes)
        calls = {OWN + call.id: self._call_item(call) for call in changes.answered}
        given = stored.results()
        given += (calls[OWN + call] for call in stored.absent if OWN + call in calls)
        for item in self._input:
            text = changes.results.get(items.entries_of(item)[0]) if items.is_result(item) else None
            if text is not None:
                given += items.with_text(item, text)
            elif tools := response_tools.listed_in(item):
                given.append(item | {"tools": response_tools.offered(tools, changes.tools)})
            else:
                given.append(item)
        given += [{"role": "user", "content": changes.news}] if changes.news else []
        given = for_provider(given, calls)
        body = response_tools.offering(self._body, changes)
        if given + self._later != self._input:
            body["input"] = given + self._later
        if self.prompt.previous and stored.id:
            body["previous_response_id"] = stored.id
        return body

    def storing_request(self, changes: Changes) -> Json | None:
        echoes = any(entry.role == "model" for entry in self.prompt.entries)
        if self._body.get("store") is False or (echoes and not self.prompt.previous):
            return None
        body = without(self.request(changes), "stream", "stream_options")
        return body | {"tool_choice": "none", "max_output_tokens": 16}  # the least allowed

    def stored(self, body: Json) -> None:
        self._usage[-1] = body.get("usage") or {}
        self._last = without(body, "incomplete_details") | {"status": "completed"}
        calls = (item for item in body["output"] if items.is_call(item))
        self._items = {at: _Item(item, done=True) for at, item in enumerate(calls)}

    def feed(self, event: Event) -> Sequence[Event]:
        if event.data.strip() == "[DONE]":
            return []
        data = json.loads(event.data)
        if data.get("type") == "response.failed":
            failed = data | {"response": self._response(data["response"], [])}
            raise UpstreamFailed(self._numbered([failed]))
        if data.get("type", "error") == "error":
            raise UpstreamFailed(self._numbered([{"type": "error"} | data]))
        events = self._numbered(self._events(data))
        self._sent += len(events)
        return events

    def take(self, body: Json) -> None:
        list(self._events({"type": "response.completed", "response": body}))

    def _numbered(self, events: Iterable[Json]) -> list[Event]:
        numbered = enumerate(events, start=self._sent)
        return [named_event(event | {"sequence_number": number}) for number, event in numbered]

    def _response(self, response: Json, output: list[Json]) -> Json:
        """Return a round's response as a state of the agent's one answer."""
        ours = {"id": self._head.get("id") or response["id"], "output": output}
        ours |= {"previous_response_id": self.prompt.previous} if self.prompt.previous else {}
        return without(response, "output_text") | ours

    def _events(self, event: Json) -> Iterator[Json]:
        match event["type"].removeprefix("response."):
            case "created" | "queued" | "in_progress":
                self._head = self._head or event["response"]
                if not self._later:
                    yield event | {"response": self._response(event["response"], [])}
                elif event["type"] == "response.created":
                    yield from self._gap()
            case "completed" | "incomplete":
                self._head = self._head or event["response"]
                self._last = event["response"]
                yield from self._gap()
                unseen = enumerate(self._last.get("output") or [])
                for index, item in list(unseen)[len(self._items) :]:
                    for each in whole_item(index, item):
                        yield from self._events(each)
                self._usage[-1] = self._last.get("usage") or {}
                self._complete = self._cut_off or all(each.done for each in self._items.values())
            case "output_item.added":
                yield from self._add_item(event)
            case "keepalive" | "ping":
                yield {"type": event["type"]}
            case _ if (key := item_key(event)) in self._items:
                yield from self._item_events(self._items[key], event)
            case _:
                reading.unknown("an event", event["type"])

    def _gap(self) -> Iterator[Json]:
        """Mark, before a round's first item, where earlier reasoning has lost its call."""
        last = self._shown[-1] if self._shown and not self._items else {}
        if last.get("type") == "reasoning" and not last["id"].startswith(OWN):
            gap = {"type": "reasoning", "id": GAP + last["id"], "summary": []}
            yield from whole_item(len(self._shown), gap)
            self._shown.append(gap)

    def _add_item(self, event: Json) -> Iterator[Json]:
        written = event["item"]
        item = self._items[item_key(event)] = _Item(written)
        hosted_shell = written["type"] == "shell_call" and "shell" in self._hosted_tools
        if items.is_call(written) and not hosted_shell:
            return
        if written["type"] in ("message", "reasoning"):
            written = written | {name: [] for name in ("content", "summary") if written.get(name)}
        elif written["type"] == "shell_call" and not hosted_shell:
            reading.unknown("an item", "shell_call in a container")
        else:
            self._tainted |= any(entry.role != "model" for entry in self._work(written))
        item.index = len(self._shown)
        self._shown.append(written)
        yield event | {"output_index": item.index, "item": written}

    def _work(self, item: Json) -> list[Entry]:
        """Return the entries of an item that is no text, and no call for the agent to run."""
        is_shell = item["type"].startswith("shell_call")
        return items.hosted_entries(item) if is_shell else items.entries_of(item)

    def _item_events(self, item: _Item, event: Json) -> Iterator[Json]:
        name, _, step = event["type"].removeprefix("response.").partition(".")
        if name == "output_item":
            if event["item"]["type"] != item.written["type"]:
                raise NotUnderstood("An item of the provider's answer changed its type.")
            item.written, item.done = event["item"], True
        if item.index is None:
            return
        event = event | {"output_index": item.index}
        place = ("summary", event["summary_index"]) if "summary_index" in event else None
        place = place or ("content", event.get("content_index", 0))
        if name == "output_item":
            self._shown[item.index] = yield from self._end_item(item)
            yield event | {"item": self._shown[item.index]}
        elif item.written["type"] not in ("message", "reasoning") or step == "annotation.added":
            yield event
        elif name in PART_EVENTS and step == "added":
            yield event | {"part": event["part"] | {text_field(event["part"]["type"]): ""}}
        elif name in PART_EVENTS:
            yield event | {"part": (yield from self._end_part(item, place, event["part"]))}
        elif name in TEXT_EVENTS and step == "delta":
            if shown := self._text(item, place).feed(event["delta"]):
                yield event | {"delta": shown}
        elif name in TEXT_EVENTS:
            text = text_field(name)
            part = yield from self._end_part(item, place, {"type": name, text: event[text]})
            yield event | {text: part[text]}
        else:
            reading.unknown("an event", event["type"])

    def _text(self, item: _Item, place: tuple[str, int]) -> Text:
        if place not in item.texts:
            is_answer = item.written["type"] == "message"
            item.texts[place] = self._new_text() if is_answer else Text(self._tainted)
        return item.texts[place]

    def _end_part(
        self, item: _Item, place: tuple[str, int], part: Json
    ) -> Generator[Json, None, Json]:
        """Yield the part's held text, and return the part as the agent has it."""
        name, text = text_field(part["type"]), self._text(item, place)
        if rest := text.close(part[name]):
            yield text_delta(item.written, item.index, place, part["type"], rest)
        return part | {name: text.shown}

    def _end_item(self, item: _Item) -> Generator[Json, None, Json]:
        """Yield the item's held text, and return the item as the agent has it."""
        shown = dict(item.written)
        if shown["type"] not in ("message", "reasoning"):
            self._brought_in(self._work(shown))
            return shown
        for name in ("summary", "content"):
            for at, part in enumerate(item.written.get(name) or []):
                self._brought_in(reading.cited_entries(part.get("annotations") or []))
                ended = yield from self._end_part(item, (name, at), part)
                shown[name] = [*shown[name][:at], ended, *shown[name][at + 1 :]]
        return shown

    @property
    def _cut_off(self) -> bool:
        return self._last.get("status") not in (None, "completed")

    def _held(self) -> dict[str, Json]:
        """Return the items of the round's calls, by the call's id."""
        held = (item.written for item in self._items.values() if item.index is None)
        return {item["call_id"]: item for item in held}

    def _calls(self) -> list[ProposedCall]:
        held = (item.written for item in self._items.values() if item.index is None)
        return [] if self._cut_off else [items.call_of(item) for item in held]

    def answer_calls(self, texts: Mapping[str, str]) -> None:
        output = [item.written for item in self._items.values()]
        if self._body.get("store") is False and any(map(_is_unsealed, output)):
            output = [without(item, "id") for item in output if not _is_unsealed(item)]
        self._later += output
        for call_id, item in self._held().items():
            self._later += items.result_items(item["type"], call_id, texts[call_id])

    def _call_item(self, call: ProposedCall) -> Json:
        """Return the item of a call that comes from no round."""
        tool = self._tools.get(call.tool) or {"type": "function", "name": call.tool}
        item: Json = {
            name: tool[name] for name in ("name", "namespace", "execution") if name in tool
        }
        item |= {
            "type": response_tools.CALLS[tool["type"]],
            "id": OWN + call.id,
            "call_id": call.id,
        }
        return items.with_arguments(item | {"status": "completed"}, call)

    def end(self, calls: Sequence[ProposedCall], notice: str, changes: Changes) -> Ending:
        last = self._last or {
            "id": f"resp_{self._own_id(calls, notice)}",
            "object": "response",
            "created_at": 0,
            "model": self._body.get("model"),
            "status": "completed",
            "parallel_tool_calls": self._body.get("parallel_tool_calls", True),
            "tool_choice": self._body.get("tool_choice", "auto"),
            "tools": [],
        }
        answer, held = self._head.get("id") or last["id"], self._held()
        given: list[Json] = []
        if notice:
            part = {"type": "output_text", "text": self._paragraph(notice), "annotations": []}
            message = {"type": "message", "id": OWN + answer, "role": "assistant"}
            given.append(message | {"status": "completed", "content": [part]})
        unshown = {id_: held[id_]["type"] for id_ in held if all(id_ != c.id for c in calls)}
        for call in calls:
            item = items.with_arguments(held.get(call.id) or self._call_item(call), call)
            as_stored = call.id in held and not unshown and items.call_of(held[call.id]) == call
            given.append(item if as_stored else item | {"id": OWN + call.id})
        usage = self._total_usage(**_NO_USAGE)
        output = [*self._shown, *given]
        body = self._response(last, output) | {"usage": usage}

        begun: Json = body | {"status": "in_progress", "output": [], "usage": None}
        events = [] if self._sent else [{"type": "response.created", "response": begun}]
        for index, item in enumerate(given, start=len(self._shown)):
            events += whole_item(index, item)
        status = "incomplete" if self._cut_off else "completed"
        events.append({"type": f"response.{status}", "response": body})
        entries = [items.reference(item["id"]) for item in output if item.get("id")]
        entries += (entry for item in output for entry in items.entries_of(item))
        stored = Stored(last["id"], unshown, [call.id for call in calls if call.id not in held])
        notes = stored.notes(answer) if stored != Stored(answer, {}, []) else {}
        return Ending(self._numbered(events), body, entries, answer, notes)

    def error_events(self, status: int, message: str) -> Sequence[Event]:
        # Some SDKs read the event's own fields, and some raise only for a nested `error`.
        error = self.error(status, message)["error"]
        error["code"] = error["type"]
        return self._numbered([error | {"type": "error", "error": error}])


def _is_unsealed(item: Json) -> bool:
    """Whether an item is reasoning that a provider which stores nothing cannot take back."""
    return item["type"] == "reasoning" and not (
        item.get("encrypted_content") or item.get("content")
    )
