"""What pz reads from and keeps in a project directory."""
