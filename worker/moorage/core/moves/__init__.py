"""Plans moves on a copy of the state. `search.py` has the method."""
