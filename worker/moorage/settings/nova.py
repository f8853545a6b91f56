"""Nova's hook, and OpenStack as an inventory."""

from moorage.settings.base import Settings


class Hook(Settings):
    pass


class OpenStack(Settings):
    pass
