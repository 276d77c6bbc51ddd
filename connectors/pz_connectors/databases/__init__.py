"""The SQL layer under every database connector. Only `link`, `reading`, `writing`, `connector` and `adbc` do IO."""
