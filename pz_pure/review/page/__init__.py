"""The page that `pz docs` writes."""
