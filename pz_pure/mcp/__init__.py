"""What the MCP tools decide: edits as text to text, what a client may not do, and the search of the manual."""
