"""Guarded memory: records, admission, lineage, recall and quarantine."""
