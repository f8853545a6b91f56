"""The half of the shim's tests that runs in Nova's own environment."""
