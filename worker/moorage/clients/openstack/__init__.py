"""Nova's and Placement's APIs."""
