"""Fitting a VM onto one host's providers, NUMA cells and PCI pools, by Nova's rules."""
