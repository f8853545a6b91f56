"""Running recorded or invented traffic through the core, and measuring what comes of it."""
