"""What processes offer over HTTP."""
