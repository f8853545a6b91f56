"""The rules by which room is promised and comes back."""
