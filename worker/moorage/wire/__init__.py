"""The formats that cross the process's edge, and their adapters to the model."""

FORMAT_VERSION = 1
