"""The loops that watch a replica and ask the lock holder for changes."""
