"""Kubernetes as an inventory."""

from moorage.settings.base import Settings


class Kubernetes(Settings):
    pass
