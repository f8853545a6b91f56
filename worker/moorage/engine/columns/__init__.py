"""Hosts, nodes and pools as NumPy columns. All of it is a cache of the objects."""
