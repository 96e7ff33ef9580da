"""Reporting what is in LangChain's messages."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolMessage

from pratique_client._transport import audiences, reports
from pratique_client._transport.steps import Steps
from pratique_client.adapters import hosted, turns
from pratique_client.adapters.langchain import origins, threads
from pratique_client.adapters.transcript import Entry
from pratique_client.errors import TextWithheld
from pratique_client.models import Source
from pratique_client.runs import Run

AUDIENCE = "pratique_audience"  # in a message's `additional_kwargs`, or a document's `metadata`
CUSTOM_OUTPUT = "custom_tool_call_output"  # the block that answers a call to OpenAI's custom tools
# All other blocks count as hosted results, so that a provider's new kind fails closed.
_MODEL_BLOCKS = (
    *("text", "refusal", "reasoning", "redacted_thinking"),
    *("tool_call", "invalid_tool_call", "custom_tool_call"),
)
# Where OpenAI, Gemini and Perplexity put such results outside the content.
_HOSTED_FIELDS = (
    "annotations",
    "tool_outputs",
    "grounding_metadata",
    "url_context_metadata",
    "citations",
    "search_results",
)


def report_input(
    run: Run, messages: Sequence[BaseMessage], *, author: str | None
) -> Steps[list[BaseMessage]]:
    """Report an invocation's input, and return the newly marked messages for the state.

    Only new human messages at the very end are the user's. With no `author`, a model wrote them
    from text that the run has already recorded.
    """
    start = len(messages)
    while start and _is_new_request(messages[start - 1]):
        start -= 1
    history, notices = list(messages[:start]), []
    for at, message in enumerate(history):
        if AUDIENCE in message.additional_kwargs and not isinstance(message, AIMessage):
            try:
                yield from report_history(run, [message])
            except TextWithheld as notice:
                [history[at]] = yield from origins.mark(run, _replaced(message, notice))
                notices.append(history[at])
    earlier = yield from report_history(run, history)
    requests = list(messages[start:])
    for at, message in enumerate(requests):
        try:
            yield from _report_request(run, message, author)
        except TextWithheld as notice:
            requests[at] = _replaced(message, notice)
    return notices + (yield from origins.mark(run, *earlier, *requests))


def report_history(run: Run, messages: Sequence[BaseMessage]) -> Steps[list[BaseMessage]]:
    """Record every message in the run, and return those that lack this run's id and mark."""
    run_ids = yield from origins.runs_of(run.session, messages)
    for other in set(filter(None, run_ids)):
        yield from threads.join(run, other)
    seen_by = list(zip(messages, run_ids, strict=True))
    unknown = [as_history(message) for message, id in seen_by if id is None]
    yield from origins.transcript_of(run.session, run.id).read(unknown)
    return [m for m, id in seen_by if not id == run.id == m.response_metadata.get(origins.FIELD)]


def report_hosted(run: Run, message: AIMessage) -> Steps[None]:
    """Report what the provider's own tools put in the model's context."""
    found: list[Source] = []
    for block in _blocks(message):
        if (kind := kind_of(block)) not in _MODEL_BLOCKS and not hosted.needs_no_gate(kind):
            found += _results(block)
        found += map(_source, block.get("annotations") or ())
    extras = {**message.response_metadata, **message.additional_kwargs}
    found += [Source(reports.text_of(extras[name])) for name in _HOSTED_FIELDS if extras.get(name)]
    if found:
        yield from Run.content.method(run, "hosted_search", *found)


def kind_of(block: Mapping[str, Any]) -> str:
    """Return a block's type in the provider's terms. For a hosted tool, that is the tool's name."""
    if block["type"] == "non_standard":
        block = block["value"]
    kind, extras = block.get("type"), block.get("extras", {})
    if kind in ("server_tool_call", "server_tool_use"):
        kind = block.get("name")
    elif kind == "server_tool_result":
        kind = extras.get("block_type") or extras.get("name")
    return str(kind)


def text_of(message: BaseMessage) -> str:
    if isinstance(message.content, str):
        return message.content
    return "\n".join(_source(block).text for block in _blocks(message))


def with_custom_outputs(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Put each answer to a custom tool's call, a refusal too, in the block that OpenAI demands."""
    custom: set[str] = set()
    shaped = []
    for message in messages:
        if isinstance(message, AIMessage):
            blocks = (b.get("value", b) for b in message.content if isinstance(b, dict))
            custom = {b.get("call_id") for b in blocks if b.get("type") == "custom_tool_call"}
        elif isinstance(message, ToolMessage) and message.tool_call_id in custom:
            content = [{"type": CUSTOM_OUTPUT, "output": text_of(message)}]
            message = message.model_copy(update={"content": content})
        shaped.append(message)
    return shaped


def _replaced(message: BaseMessage, notice: TextWithheld) -> BaseMessage:
    """Return a notice with the message's id and role, which takes its place in the thread."""
    kept = message.model_dump(include={"id", "role", "tool_call_id"})
    return type(message)(content=str(notice), **kept)


def _is_new_request(message: BaseMessage) -> bool:
    """Whether this is a human message that names no run. One that does is history."""
    return isinstance(message, HumanMessage) and origins.FIELD not in message.response_metadata


def _report_request(run: Run, message: BaseMessage, author: str | None) -> Steps[None]:
    key, blocks, extras = origins.fingerprint(message), _blocks(message), message.additional_kwargs
    audience = extras.get(AUDIENCE)
    if attached := [_source(block) for block in blocks if block["type"] != "text"]:
        yield from Run.content.method(run, "attachment", *attached, audience=audience, key=key)
    if text := "\n".join(block["text"] for block in blocks if block["type"] == "text"):
        pasted = extras.get("pratique_pasted", ())
        must_report = pasted or audience is not None
        by = extras.get("pratique_author", author or ("outsider" if must_report else None))
        if by == "user" and not must_report:  # the usual case, whose mark can go with it
            said = turns.Text("user", Source(text), [key], [key])
            yield from origins.transcript_of(run.session, run.id).begin([said], {key: ""})
        elif by:
            yield from Run.message.method(
                run, text, author=by, pasted=pasted, audience=audience, key=key
            )


def as_history(message: BaseMessage) -> Entry:
    tool_calls = message.tool_calls if isinstance(message, AIMessage) else None
    text = f"{text_of(message)}\n{reports.text_of(tool_calls or None)}".strip()
    audience = audiences.entries(message.additional_kwargs.get(AUDIENCE))
    # In any role, it is not the user's.
    return Entry("model", text, origins.fingerprint(message), audience=audience)


def _blocks(message: BaseMessage) -> list[dict[str, Any]]:
    return [dict(block) for block in message.content_blocks]


def _results(block: Mapping[str, Any]) -> list[Source]:
    """Return a source for each hit of a search, so that each can be quarantined by its address."""
    output = block.get("output")
    hits = output if isinstance(output, list) else []
    return [_source(hit) for hit in hits] or [_source(block)]


def _source(block: Any) -> Source:
    """Return a content block as a source. A file becomes its digest, enough to recognise it."""
    if not isinstance(block, Mapping):
        return Source(reports.text_of(block))
    if block.get("type") == "non_standard" and kind_of(block) == CUSTOM_OUTPUT:
        return Source(reports.text_of(block["value"].get("output")))
    fields = {name: value for name, value in block.items() if name not in ("id", "base64")}
    if data := block.get("base64"):
        fields["sha256"] = hashlib.sha256(str(data).encode()).hexdigest()
    return Source(block.get("text") or reports.text_of(fields), block.get("url") or "")
