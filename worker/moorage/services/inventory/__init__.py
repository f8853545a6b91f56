"""Choosing and polling the sources of the inventory."""
