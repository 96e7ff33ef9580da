"""Pydantic AI behind the gate. Needs the `pydantic-ai` extra."""

from pratique_client.adapters.pydantic_ai.capability import Guard
from pratique_client.adapters.pydantic_ai.toolset import resumed_by, reviewed

__all__ = ["Guard", "resumed_by", "reviewed"]
