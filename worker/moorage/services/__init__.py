"""The long-running parts, which connect the core to the broker, the store and the sources."""
