"""LangChain's tools, as the service knows them."""

from collections.abc import Collection, Sequence
from typing import Any, NoReturn

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function

from pratique_client._transport.session import Session
from pratique_client._transport.steps import Steps
from pratique_client.adapters import hosted, turns
from pratique_client.memory.model_tools import MemoryTools
from pratique_client.models import Json
from pratique_client.runs import Run
from pratique_client.tools import Tool

# How the types begin of tools that Anthropic defines and the agent runs. Middleware shows the model
# one in place of a local tool of the same name, whose definition is the one that counts.
_STAND_INS = ("bash_", "computer_2", "memory_", "text_editor_")
_LOCAL_FIELDS = ("function", "parameters", "input_schema")


class MemoryTool(BaseTool):
    """One of `MemoryTools`. It needs no label, and the middleware answers its calls."""

    def _run(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError("Only PratiqueMiddleware can run a memory tool.")


def memory_tools(memory: MemoryTools) -> list[BaseTool]:
    return [
        MemoryTool(name=each.name, description=each.description, args_schema=each.parameters)
        for each in memory.tools
    ]


def register(session: Session, tool: BaseTool | Json) -> Tool:
    """Register a tool's definition alone: only the graph has the state and store to run it."""
    if isinstance(tool, BaseTool):
        described = convert_to_openai_function(tool)
    else:  # the provider's own format, such as {"type": "web_search"} or {"google_search": {}}
        described = tool.get("function", tool)
    name = described.get("name") or described.get("type") or next(iter(described))
    if server := described.get("server_label") or described.get("mcp_server_name"):
        name = f"mcp__{server}"
    new = Tool(name, described.get("description", ""), described.get("parameters", {}))
    known = session.tools.get(name)
    if known is None or (known.description, known.parameters) != (new.description, new.parameters):
        session.tools[name] = new
    return new


def on_offer(
    run: Run, tools: Sequence[BaseTool | Json], ungated: Collection[str]
) -> Steps[list[BaseTool | Json]]:
    """Return the tools to show the model. `ungated` names hosted tools that are never withdrawn."""
    names = [_name_at_gate(run.session, tool) for tool in tools]
    modes = yield from turns.modes(run.session, run.id)
    hidden = {name for name in names if name and name not in modes}
    if unchecked := {n for n, tool in zip(names, tools, strict=True) if n and _is_hosted(tool)}:
        # The provider runs these without asking, so hide any that would need review.
        hidden |= {name for name in unchecked if modes.get(name) != "direct"}
        if hosted.withdrawn((yield from Run.status.method(run))):
            hidden |= unchecked.difference(ungated)
    return [tool for tool, name in zip(tools, names, strict=True) if name not in hidden]


def _name_at_gate(session: Session, tool: BaseTool | Json) -> str | None:
    """Register the tool and return its name, or return None if the gate has no say in its offer."""
    if isinstance(tool, MemoryTool) or hosted.needs_no_gate(_type_of(tool)):
        return None
    if isinstance(tool, dict) and _type_of(tool).startswith(_STAND_INS):
        return tool["name"] if tool["name"] in session.tools else None  # until its first call
    return register(session, tool).name


def _is_hosted(tool: BaseTool | Json) -> bool:
    if isinstance(tool, BaseTool) or _type_of(tool).startswith(_STAND_INS):
        return False
    return _type_of(tool) not in ("function", "custom") and tool.keys().isdisjoint(_LOCAL_FIELDS)


def _type_of(tool: BaseTool | Json) -> str:
    return "" if isinstance(tool, BaseTool) else str(tool.get("type", ""))
