"""LangChain and LangGraph. Needs the extra `langchain`."""

from pratique_client.adapters.langchain.checkpoints import PratiqueSaver
from pratique_client.adapters.langchain.middleware import PratiqueMiddleware
from pratique_client.adapters.langchain.resuming import aresume, resume
from pratique_client.adapters.langchain.store import MemoryHeld, MemoryRefused, PratiqueStore
from pratique_client.adapters.langchain.threads import thread_run

__all__ = [
    "MemoryHeld",
    "MemoryRefused",
    "PratiqueMiddleware",
    "PratiqueSaver",
    "PratiqueStore",
    "aresume",
    "resume",
    "thread_run",
]
