"""Captures: a range of the journal, written as a stream that can be replayed."""
