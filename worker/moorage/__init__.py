"""Moorage decides which host a VM runs on, holds that room, and says why."""

__version__ = "0.1.0"
