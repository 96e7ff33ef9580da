"""The tools of an OpenAI Responses request: their names, who runs them, and leaving some out."""

from collections.abc import Collection, Iterable, Iterator

from pratique_client.adapters import hosted
from pratique_client.models import Json
from pratique_client.proxy.exchange import Changes
from pratique_client.proxy.formats.reading import without

# The type of each tool that the agent runs, and of the item that calls it.
CALLS = {
    "function": "function_call",
    "custom": "custom_tool_call",
    "local_shell": "local_shell_call",
    "shell": "shell_call",
    "apply_patch": "apply_patch_call",
    "computer": "computer_call",
    "computer_use_preview": "computer_call",
    "tool_search": "tool_search_call",
}


def provider_runs(value: Json) -> bool:
    """Whether the provider runs a shell or a tool search, or a call of one. The agent may too."""
    if value["type"].startswith("tool_search"):
        return value.get("execution") != "client"
    return str((value.get("environment") or {}).get("type")).startswith("container")


def agent_runs(tool: Json) -> bool:
    return tool["type"] in CALLS and not provider_runs(tool)


def always_offered(tool: Json) -> bool:
    return not agent_runs(tool) and (hosted.needs_no_gate(tool["type"]) or tool["type"] == "clock")


def name_of(tool: Json) -> str:
    """Return the name that a tool is labelled by. This also reads a `tool_choice`."""
    kind: str = tool["type"]
    if kind == "mcp":
        return f"mcp.{tool['server_label']}"
    if kind in ("function", "custom"):
        return str(tool["name"])
    return "computer" if kind.startswith("computer") else kind


def declared(tools: Iterable[Json]) -> Iterator[tuple[str, Json]]:
    """Yield each tool with its name, which for a member of a namespace is `NAMESPACE.NAME`."""
    for tool in tools:
        if tool["type"] != "namespace":
            yield name_of(tool), tool
            continue
        for member in tool["tools"]:
            yield f"{tool['name']}.{member['name']}", member | {"namespace": tool["name"]}


def offered(tools: Iterable[Json], names: Collection[str]) -> list[Json]:
    """Return the tools of those names."""
    kept = []
    for tool in tools:
        if tool["type"] == "namespace":
            members = [each for each in tool["tools"] if f"{tool['name']}.{each['name']}" in names]
            kept += [tool | {"tools": members}] if members else []
        elif always_offered(tool) or name_of(tool) in names:
            kept.append(tool)
    return kept


def listed_in(holder: Json) -> list[Json]:
    """Return the tools that a request declares, or an item that adds to them."""
    declares = holder.get("type") in (None, "additional_tools", "tool_search_output")
    return (holder.get("tools") or []) if declares else []


def offering(body: Json, changes: Changes) -> Json:
    """Return the request with only the tools to keep, and no field that names another."""
    if not body.get("tools"):
        return dict(body)
    kept = offered(body["tools"], changes.tools)
    if not kept:
        return without(body, "tools", "tool_choice")
    gone = {name for name, _ in declared(body["tools"])} - dict(declared(kept)).keys()
    body = body | {"tools": kept}
    match body.get("tool_choice"):
        case {"type": "allowed_tools", "tools": allowed}:
            allowed = [tool for tool in allowed if name_of(tool) not in gone]
            body["tool_choice"] = body["tool_choice"] | {"tools": allowed} if allowed else "none"
        case dict(choice) if name_of(choice) in gone:
            del body["tool_choice"]
    return body
