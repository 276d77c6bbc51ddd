"""The MCP server. It parses arguments and shapes replies; `pz_shell.api` does the work."""
