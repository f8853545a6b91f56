"""The formats that cross the process's edge, and their adapters to the model."""

FORMAT_VERSION = 1  # Of everything that a release which knows only CPU and memory reads rightly.
NEWEST_VERSION = 2  # Of providers, topologies, claims and plans, and whatever holds one.
