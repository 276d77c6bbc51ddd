"""Unit tests: from a sidecar's `tests:` to the SQL that loads and compares their rows."""
