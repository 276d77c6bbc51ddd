"""A Manifest becomes a Plan: selection, pushdown, strategies and the memory budget."""
