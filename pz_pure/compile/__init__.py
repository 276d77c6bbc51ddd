"""A Project becomes a Manifest: templates, the graph and node ids."""
