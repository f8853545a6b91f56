"""What a plan aims for. Each goal is a whole number, and more is better."""
