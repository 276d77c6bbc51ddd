"""Column types, and the SQL that converts a value exactly or fails."""
