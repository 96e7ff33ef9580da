"""Resuming a paused thread from an event."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.pregel import Pregel
from langgraph.types import StateSnapshot

from pratique_client.adapters.langchain.running import reviews_in
from pratique_client.events import Event


def resume(graph: Pregel[Any, Any, Any, Any], config: RunnableConfig, event: Event) -> Any:
    """Resume the thread if the event ends a review that it waits for. Otherwise return None."""
    if event.ends_review and _waits_for(graph.get_state(config), event):
        return graph.invoke(None, config)
    return None


async def aresume(graph: Pregel[Any, Any, Any, Any], config: RunnableConfig, event: Event) -> Any:
    """As `resume`, for asyncio."""
    if event.ends_review and _waits_for(await graph.aget_state(config), event):
        return await graph.ainvoke(None, config)
    return None


def _waits_for(state: StateSnapshot, event: Event) -> bool:
    # A task that has finished keeps its interrupt until the whole step is done.
    paused = (each for task in state.tasks if task.result is None for each in task.interrupts)
    return event.call in reviews_in(paused)
