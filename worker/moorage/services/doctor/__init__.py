"""Checks a set-up of Nova and Moorage, and says what to change."""
