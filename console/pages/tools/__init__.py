"""Tools and their labels, and the stores and connectors that labels name."""
