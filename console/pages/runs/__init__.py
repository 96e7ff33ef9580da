"""Runs, their sources, and the agents and users that they belong to."""
