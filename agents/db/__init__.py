"""Locks, and faster ways than the ORM's to run a statement or write many rows."""
