"""Connector packages: the lock file, and what a restore must do."""
