"""Readers, which read untrusted text for a planner, and the handles that they return."""
