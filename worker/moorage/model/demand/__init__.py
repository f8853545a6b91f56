"""The one conversion from a flavor, an image and hints to what they ask of a host."""
