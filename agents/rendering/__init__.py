"""Showing untrusted text so that nothing is fetched and nothing is hidden."""
