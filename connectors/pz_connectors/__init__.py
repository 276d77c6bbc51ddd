"""The connector ABI, its conformance suite and the built-in connectors."""
