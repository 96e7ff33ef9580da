"""Adapters for agent frameworks. Each needs its extra, so none is imported here."""
