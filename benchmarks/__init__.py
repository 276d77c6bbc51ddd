"""Times pz beside its peers, as whole processes. `make bench` runs it; docs/performance.md has the method."""
