"""Quarantine and recovery: opening, tracing and ending a case, and putting things right."""
