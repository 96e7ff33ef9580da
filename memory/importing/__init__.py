"""Bringing in memories from another store, as untrusted records of unknown lineage."""
