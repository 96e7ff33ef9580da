"""Tenants and keys, audit, tools, runs, calls, dispatch and safe rendering."""
