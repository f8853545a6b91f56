"""Commands that plan moves, and have them carried out."""
