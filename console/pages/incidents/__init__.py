"""Pages for quarantine cases, from finding a source to reconciling its effects, and erasure."""
