"""Settings, one group per module. Flags override variables, and variables override the file."""
