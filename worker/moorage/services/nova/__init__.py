"""Nova's hook, notifications and shadow mode."""
