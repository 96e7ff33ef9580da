"""Tool definitions and their labels."""
