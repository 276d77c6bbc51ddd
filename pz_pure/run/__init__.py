"""Decisions made while a plan runs."""
