"""A process's copies of the scope's state: the current one, and those of earlier entries."""
