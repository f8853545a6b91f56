"""Explains a decision: why this host won, why another did not, and how to fix a refusal."""
