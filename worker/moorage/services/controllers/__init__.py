"""The loops that watch a replica and ask the leader for changes."""
