"""`pz diff`: two outlines become a list of changed nodes and hazards, and that becomes text."""
