"""The LIQUID API for Limes."""

from moorage.settings.base import Settings


class Liquid(Settings):
    pass
