"""Calls that the worker executes: SMTP and signed webhooks."""
