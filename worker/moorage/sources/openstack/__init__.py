"""Placement and Nova as a source."""

from moorage.settings.nova import OpenStack
from moorage.sources.source import Source


def openstack_sources(settings: OpenStack) -> list[Source]:
    if not settings.openstack and settings.openstack_cloud is None:
        return []
    # The SDK takes a second to import.
    from moorage.sources.openstack.source import OpenStackSource

    return [OpenStackSource(settings)]
