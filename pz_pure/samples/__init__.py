"""Rows for people to look at: previews, and queries on a run's staging."""
