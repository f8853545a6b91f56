"""Running a pipeline for one request: filter, weigh, rank and explain."""
