"""A tenant's whole policy as one value, and as one file."""
