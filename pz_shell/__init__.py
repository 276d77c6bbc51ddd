"""The shell: all of pz's IO. It decides nothing."""
