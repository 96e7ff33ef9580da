"""`pratique evaluate`: attacks and honest uses, played across runs against the real API."""
