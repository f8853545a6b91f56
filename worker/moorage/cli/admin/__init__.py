"""Commands that check on a scope or its files."""
