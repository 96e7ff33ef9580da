"""`pratique-proxy`: guards an agent from where its model's base URL points."""
