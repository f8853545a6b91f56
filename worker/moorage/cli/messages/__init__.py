"""Commands that send messages, and follow or explain their answers."""
