"""A call's life: proposal, review, lease and result."""
