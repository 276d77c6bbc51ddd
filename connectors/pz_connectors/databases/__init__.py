"""The SQL layer under every database connector. Dialects and statements are pure; links do the IO."""
