"""What pz remembers between runs, and the decisions that change it."""
