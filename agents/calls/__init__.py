"""A call from proposal to review, lease and result. `agents.states` saves each change of state."""
