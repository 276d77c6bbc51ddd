"""What OpenTelemetry is told about a run, and where it is sent."""
