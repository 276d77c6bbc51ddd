"""What object stores share under the file layer: paged listings, ranged reads and uploads that wait for a commit."""
