"""Byte-stable JSON and events."""
