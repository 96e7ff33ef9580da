"""Channels, which tell people that something waits, or an application of each event."""
