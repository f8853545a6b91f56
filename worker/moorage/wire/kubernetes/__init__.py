"""Custom resources: those that we read from a cluster, and those that we define."""
