name: incremental
version: 1
