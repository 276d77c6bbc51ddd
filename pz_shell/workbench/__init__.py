"""Where SQL runs: a Protocol and its implementations on DuckDB and on Spark."""
