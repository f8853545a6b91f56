"""Clients of other systems' APIs. The client of Moorage's own API is `moorage.client`."""
