"""The worker: it takes the lock, decides, commits and publishes."""
