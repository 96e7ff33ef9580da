"""Reading records. Every lookup, search and replay goes through `resolver`."""
