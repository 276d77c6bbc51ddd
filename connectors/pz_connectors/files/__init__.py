"""The file layer: formats, globs, paths and commits, for every connector that stores files."""
