"""Placement and Nova as a source."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from moorage.model.ledger.reservation import Hold
from moorage.settings.nova import OpenStackSettings

if TYPE_CHECKING:
    from moorage.sources.openstack.source import OpenStackSource


def openstack_sources(
    settings: OpenStackSettings, holds: Callable[[], Iterable[Hold]] | None = None
) -> list["OpenStackSource"]:
    if not settings.named:
        return []
    # The SDK takes a second to import.
    from moorage.sources.openstack.source import OpenStackSource

    return [OpenStackSource(settings, holds)]
