"""YAML and SQL texts become a Project."""
