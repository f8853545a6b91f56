"""The HTTP endpoints of Moorage's processes."""
