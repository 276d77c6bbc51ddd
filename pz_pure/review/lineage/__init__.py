"""Where each column comes from. Only `queries` and the modules under it read SQL, with sqlglot."""
