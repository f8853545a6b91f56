"""Counts how many more VMs fit, by flavor and by flavor group."""
