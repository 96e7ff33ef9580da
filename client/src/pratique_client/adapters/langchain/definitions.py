"""LangChain's tools, as the service knows them."""

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from pratique_client._transport.session import Session
from pratique_client.models import Json
from pratique_client.tools import Tool


def register(session: Session, tool: BaseTool | Json) -> Tool:
    """Register a tool's definition alone: only the graph has the state and store to run it."""
    if isinstance(tool, BaseTool):
        described = convert_to_openai_tool(tool)["function"]
    else:  # the provider's own format, such as {"type": "web_search"} or {"google_search": {}}
        described = tool.get("function", tool)
    name = described.get("name") or described.get("type") or next(iter(described))
    new = Tool(name, described.get("description", ""), described.get("parameters", {}))
    known = session.tools.get(name)
    if known is None or (known.description, known.parameters) != (new.description, new.parameters):
        session.tools[name] = new
    return new
