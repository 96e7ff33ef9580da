"""The rules of memory, as pure functions. Nothing here imports Django."""
