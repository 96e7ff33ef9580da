"""Who is asking: tenants, agents, people and their keys."""
