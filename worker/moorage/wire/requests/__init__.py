"""The formats that a request can come in."""
