"""LIQUID, the API through which Limes reads capacity and usage, and sets commitments and quota."""
