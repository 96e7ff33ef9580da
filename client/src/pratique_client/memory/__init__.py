"""Storing and recalling memories, and saving a task's state."""
