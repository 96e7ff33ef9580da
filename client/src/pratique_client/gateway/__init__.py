"""`pratique-mcp`: an MCP server that fronts other MCP servers, and asks the gate at each call."""
