"""The controllers that have Nova migrate VMs. All their progress is in the ledger."""
