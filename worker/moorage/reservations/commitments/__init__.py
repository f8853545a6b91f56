"""Accepts commitments, maintains their slots and counts their usage."""
