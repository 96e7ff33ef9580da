"""Runs and their context: taint, privacy and exposures."""
