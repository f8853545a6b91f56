"""Runs recorded or synthetic traffic through the core, and measures the result."""
