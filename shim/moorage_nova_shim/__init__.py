"""A filter and a weigher that let stock nova-scheduler ask Moorage."""
