"""The objects of a scope, their indexes, and the rule for what is free."""
