"""Reading a fleet from tables: a list of hosts, and what the `openstack` command prints."""
