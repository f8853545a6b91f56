"""Copying the ledger into Kubernetes objects.

It compares what should be there with what is, and never replays single changes. So a burst
costs one write for each object that is left, and an outage needs no backlog. No worker waits
for it.
"""
