"""Reading nova.conf, and turning its scheduler settings into a pipeline."""
