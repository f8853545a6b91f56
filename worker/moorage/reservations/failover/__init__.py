"""Room that is kept so that VMs survive the death of their host."""
