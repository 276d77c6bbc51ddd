"""What a reviewer asks of a project: how it changed, and where its columns come from."""
