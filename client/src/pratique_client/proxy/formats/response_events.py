"""The events in which OpenAI Responses streams an item."""

from collections.abc import Iterator

from pratique_client.models import Json
from pratique_client.proxy.formats import reading

TEXT_EVENTS = ("output_text", "refusal", "reasoning_text", "reasoning_summary_text")
PART_EVENTS = ("content_part", "reasoning_summary_part")
_STREAMED_ARGUMENTS = {"function_call": "arguments", "custom_tool_call": "input"}


def item_key(event: Json) -> object:
    """Return what names an event's item. Some servers leave out `output_index`."""
    item = event.get("item") or {}
    return event.get("output_index", event.get("item_id") or item.get("id") or item.get("call_id"))


def text_field(kind: str) -> str:
    if kind not in (*TEXT_EVENTS, "summary_text", "text"):
        reading.unknown("a part of the answer", kind)
    return "refusal" if kind == "refusal" else "text"


def text_delta(item: Json, index: int | None, place: tuple[str, int], kind: str, text: str) -> Json:
    name = "reasoning_summary_text" if place[0] == "summary" else kind
    where = {"item_id": item.get("id"), "output_index": index, f"{place[0]}_index": place[1]}
    return where | {"type": f"response.{name}.delta", "delta": text, "logprobs": []}


def whole_item(index: int, item: Json) -> Iterator[Json]:
    """Yield the events by which an item would have been streamed."""

    def event(name: str, **fields: object) -> Json:
        return {"type": f"response.{name}", "output_index": index, **fields}

    kind, item_id = item["type"], item.get("id")
    if name := _STREAMED_ARGUMENTS.get(kind):
        yield event("output_item.added", item=item | {name: "", "status": "in_progress"})
        yield event(f"{kind}_{name}.delta", item_id=item_id, delta=item[name])
        yield event(f"{kind}_{name}.done", item_id=item_id, **{name: item[name]})
    elif kind == "message":
        yield event("output_item.added", item=item | {"content": [], "status": "in_progress"})
        for at, part in enumerate(item["content"]):
            name, where = text_field(part["type"]), {"item_id": item_id, "content_index": at}
            yield event("content_part.added", **where, part=part | {name: ""})
            yield text_delta(item, index, ("content", at), part["type"], part[name])
            yield event(f"{part['type']}.done", **where, **{name: part[name]}, logprobs=[])
            yield event("content_part.done", **where, part=part)
    else:
        yield event("output_item.added", item=item)
    yield event("output_item.done", item=item)
