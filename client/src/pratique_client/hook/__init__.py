"""`pratique-hook`: what a coding agent's hooks run. It imports only the standard library."""
