"""Records, what waits for a decision about them, imports, and the settings of memory."""
