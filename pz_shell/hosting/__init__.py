"""Runs restored connectors in child processes. The other end is `pz_connectors.hosting`."""
