"""The items of OpenAI Responses: reading them, and writing calls and results."""

import json
import re

from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.adapters.transcript import Entry
from pratique_client.models import Json
from pratique_client.proxy.exchange import REASONING
from pratique_client.proxy.formats import reading
from pratique_client.proxy.formats.answering import arguments_text
from pratique_client.proxy.formats.reading import without, without_nulls
from pratique_client.proxy.formats.response_tools import CALLS, declared, provider_runs

# The field that holds a call's arguments as an object.
_ARGUMENTS = {
    "local_shell_call": "action",
    "shell_call": "action",
    "apply_patch_call": "operation",
    "tool_search_call": "arguments",
}
_RESULTS = {f"{kind}_output" for kind in CALLS.values()} | {"tool_search_output"}
_HOSTED = re.compile(
    r"(web_search|file_search|code_interpreter|image_generation|shell|tool_search)_call"
    r"|shell_call_output|tool_search_output|mcp_\w+"
)
# The provider's own bookkeeping, and the code by which a model calls the agent's tools.
_INNER = re.compile(
    r"program(_output)?|clock_call(_output)?|current_time_reminder|reasoning_deadline"
)
_BLANK_SCREEN = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR42mNgAAAAAgAB5Sfe/AAAAABJRU5ErkJggg=="
)


def kind_of(item: Json) -> str:
    return item.get("type") or ("message" if "role" in item else "item_reference")


def is_call(item: Json) -> bool:
    """Whether an item calls a tool that the agent runs."""
    return kind_of(item) in CALLS.values() and not provider_runs(item)


def is_result(item: Json) -> bool:
    return kind_of(item) in _RESULTS and not provider_runs(item)


def entries_of(item: Json) -> list[Entry]:
    if is_call(item):
        return [call_of(item).entry]
    if is_result(item):
        return [_result(item)]
    match kind := kind_of(item):
        case "message":
            return reading.content_entries(reading.role_of(item), item["content"])
        case "reasoning" | "compaction":
            parts = [*(item.get("summary") or []), *(item.get("content") or [])]
            text = "\n".join(part["text"] for part in parts)
            return reading.reasoning_entries(text, item.get("encrypted_content"))
        case "item_reference":
            return [reference(item["id"])]
        case "additional_tools" | "compaction_trigger":
            return []
        case "configuration_update" if not item.get("tools"):  # else they are in no list of tools
            return []
        case _ if _INNER.fullmatch(kind):
            return reading.reasoning_entries(reading.as_text(item))
        case _ if _HOSTED.fullmatch(kind):
            return hosted_entries(item)
        case _:
            return reading.unknown("an item", kind)


def hosted_entries(item: Json) -> list[Entry]:
    action = item.get("action") if item["type"] == "web_search_call" else None
    pages = [action, *(action.get("sources") or [])] if action else []
    return [*reading.hosted_entries(item["type"], item), *reading.cited_entries(pages)]


def reference(item_id: str) -> Entry:
    """Return the entry of an item that the provider holds, and the agent only names."""
    return Entry("model", f"[item {item_id}]", REASONING)


def call_of(item: Json) -> ProposedCall:
    kind = item["type"]
    name = ".".join(filter(None, [item.get("namespace"), item.get("name")]))
    match kind:
        case "function_call":
            return reading.call_of(item["call_id"], name, item["arguments"])
        case "custom_tool_call":
            arguments = {"input": item["input"]}
        case "computer_call":
            arguments = {"action": item.get("action"), "actions": item.get("actions")}
        case _:
            arguments = item[_ARGUMENTS[kind]]
    tool = name if kind == "custom_tool_call" else kind.removesuffix("_call")
    return reading.call_of(item["call_id"], tool, without_nulls(arguments))


def with_arguments(item: Json, call: ProposedCall) -> Json:
    """Return a call's item with the arguments of `call`."""
    match item["type"]:
        case "function_call":
            return item | {"arguments": arguments_text(call)}
        case "custom_tool_call":
            return item | {"input": call.parsed()["input"]}
        case "computer_call":
            given = {k: v for k, v in call.parsed().items() if k in ("action", "actions")}
            return {"pending_safety_checks": []} | without(item, "action", "actions") | given
        case kind:
            return item | {_ARGUMENTS[kind]: call.parsed()}


def _result(item: Json) -> Entry:
    call_id, output = item.get("call_id") or item["id"], item.get("output")
    match item["type"]:
        case "shell_call_output":
            output = json.dumps(without_nulls(output), sort_keys=True, ensure_ascii=False)
        case "tool_search_output":
            output = ", ".join(name for name, _ in declared(item["tools"]))
        case "computer_call_output":
            output = [output]
    return reading.result_entry(call_id, output)


def result_items(kind: str, call_id: str, text: str) -> list[Json]:
    """Return the items that answer a call of that kind with a text."""
    item: Json = {"type": f"{kind}_output", "call_id": call_id}
    aside = {"role": "user", "content": text}  # for a result that has no room for text
    match kind:
        case "shell_call":
            outcome = {"type": "exit", "exit_code": 1}
            return [item | {"output": [{"stdout": "", "stderr": text, "outcome": outcome}]}]
        case "apply_patch_call":
            return [item | {"status": "failed", "output": text}]
        case "computer_call":
            screen = {"type": "computer_screenshot", "image_url": _BLANK_SCREEN}
            return [item | {"output": screen}, aside]
        case "tool_search_call":
            found = {"type": "tool_search_output", "execution": "client", "tools": []}
            return [item | found, aside]
    return [item | {"output": text}]


def with_text(result: Json, text: str) -> list[Json]:
    """Return the items that stand for a result with another text."""
    if result["type"] not in ("shell_call_output", "computer_call_output", "tool_search_output"):
        return [result | {"output": text}]
    kind = result["type"].removesuffix("_output").removesuffix("_call")
    return result_items(f"{kind}_call", result["call_id"], text)
