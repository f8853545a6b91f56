"""Captures: a stretch of the journal as a stream that can be replayed."""
