"""The life cycle of a VM and its holds."""
