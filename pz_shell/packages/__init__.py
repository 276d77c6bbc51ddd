"""Connector packages on disk: fetching them, installing them, and finding them again."""
