"""A whole Nova cloud on loopback, with Moorage in front of it. Only the tests need pytest."""
