"""Copying the ledger into Kubernetes objects.

The mirror compares the wanted objects with the cluster, and never replays single changes. So a
burst costs one write for each object that is left, and an outage needs no backlog. No worker waits
for the mirror.
"""
