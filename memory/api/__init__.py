"""The HTTP API of memory and quarantine."""
