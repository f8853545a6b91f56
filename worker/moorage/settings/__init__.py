"""Settings, one group to a module. Flags win over MOORAGE_* variables, and those over a file."""
