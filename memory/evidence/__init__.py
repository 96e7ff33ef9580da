"""Where the values of a call came from, for whoever decides it. The gate never uses this."""
