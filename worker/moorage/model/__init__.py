"""Frozen values that every other package shares. Times are seconds since the Unix epoch."""
