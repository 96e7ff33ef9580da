"""Quarantine cases, from finding a source to accounting for its effects. Also erasure."""
