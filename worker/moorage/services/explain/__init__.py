"""Explaining recorded decisions."""
