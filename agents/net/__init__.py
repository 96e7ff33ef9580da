"""Outgoing connections: their deadlines, and the addresses that they may not reach."""
