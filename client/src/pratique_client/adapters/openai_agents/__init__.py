"""The OpenAI Agents SDK behind the gate. Needs the `openai-agents` extra."""

from pratique_client.adapters.openai_agents.runner import GuardedRunner, guard

__all__ = ["GuardedRunner", "guard"]
