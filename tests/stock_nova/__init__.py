"""The imported pipeline against Nova's own filters and weighers, and against Placement."""
