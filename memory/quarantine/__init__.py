"""Quarantine and recovery: opening, tracing and ending a case, and repairing what it touched."""
