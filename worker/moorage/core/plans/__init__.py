"""The leader's rules for plans that are being carried out."""
