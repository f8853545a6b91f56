"""Works out, on a copy of the state, whether hosts can be emptied or lost."""
