"""What operators ask of a running scope."""
