"""The decision on a tool call, as pure functions. Nothing here imports Django."""
