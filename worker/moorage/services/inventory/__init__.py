"""Chooses and polls the sources of the inventory."""
