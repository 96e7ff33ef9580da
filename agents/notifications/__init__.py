"""Telling people that something waits. A message holds counts and links, and nothing else."""
