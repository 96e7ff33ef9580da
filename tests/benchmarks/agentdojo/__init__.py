"""AgentDojo against the real client and server. See docs/agentdojo.md."""
