"""Committed capacity: accepting it, keeping its slots, and counting its use."""
