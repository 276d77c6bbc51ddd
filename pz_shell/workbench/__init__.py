"""Where SQL runs: a Protocol and its DuckDB implementation."""
