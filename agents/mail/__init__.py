"""Turning a call's arguments into a mail. Nothing here connects to a server."""
