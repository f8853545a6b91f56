"""Whether hosts can be emptied or lost, worked out on a copy of the state."""
