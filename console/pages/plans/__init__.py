"""Standing plans."""
