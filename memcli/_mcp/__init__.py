"""One memory as an MCP server. Only `sdk` and `server` need the optional SDK."""
