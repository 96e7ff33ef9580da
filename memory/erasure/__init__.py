"""Removing text, on request or by age. Tombstones and lineage stay."""
