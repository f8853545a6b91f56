"""Where objects and streams come from: files, and the cloud's own APIs."""
