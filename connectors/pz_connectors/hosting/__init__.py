"""What runs in a restored connector's process, and the protocol that it shares with `pz_shell.hosting`."""
