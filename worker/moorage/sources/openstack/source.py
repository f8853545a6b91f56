"""Polling Placement and Nova."""

import math
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from functools import partial
from itertools import chain

import structlog

from moorage.clients.openstack.api import Api, in_thread
from moorage.clients.openstack.replies import Server
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.knowledge import Knowledge
from moorage.model.objects import Object, SourceStatus, key_of
from moorage.model.observation import Observation, ObservedObject
from moorage.settings.nova import OpenStackSettings
from moorage.sources.openstack.nova import NovaCopy
from moorage.sources.openstack.objects import Cloud
from moorage.sources.openstack.placement import PlacementCopy
from moorage.sources.source import Source
from moorage.wire.fields import Json
from moorage.wire.objects import dump_object, observed, read_object

log = structlog.get_logger()

OPENSTACK = SourceStatus("openstack", live=True)
_BARE_METAL = "ironic"
_UNMATCHED_SECONDS = 60


class OpenStackSource(Source):
    identity = OPENSTACK

    def __init__(self, settings: OpenStackSettings) -> None:
        self.interval = settings.openstack_poll_seconds
        self._refresh_seconds = settings.openstack_refresh_seconds
        self._api = Api(settings.openstack_cloud, settings.openstack_concurrency)
        self._nova = NovaCopy(self._api)
        self._placement = PlacementCopy(self._api)
        self._roots: AbstractSet[str] = frozenset()
        self._polled_at = self._refreshed_at = self._hypervisors_at = -math.inf
        self._utilization: tuple[list[Json], Knowledge] | None = None
        self._last = Observation(0, {})

    async def poll(self, now: float) -> Observation:
        """Always observe anew, because a new leader's view must be later than the journal's."""
        nova, placement = self._nova, self._placement
        refreshing = now - self._refreshed_at >= self._refresh_seconds
        placement.suspect(await nova.read_changed_servers())
        if refreshing:
            await nova.read_all_servers(placement.has_claim)
            self._refreshed_at, self._hypervisors_at, self._utilization = now, -math.inf, None
        await self._read_providers(now)
        # Read migrations after Placement, so that we know every migration that has a claim.
        placement.suspect(await nova.read_changed_migrations())
        await nova.read_services_and_aggregates()
        await nova.read_flavors_and_groups()
        self._polled_at = now
        self._last = await in_thread(partial(self._observe, now))
        return self._last

    @property
    def servers(self) -> Mapping[str, Server]:
        return self._nova.servers

    async def close(self) -> None:
        self._api.close()

    async def _read_providers(self, now: float) -> None:
        generations = await self._placement.generations()
        if self._hypervisors_due(generations.keys(), now):
            await self._nova.read_hypervisors()
            self._hypervisors_at, self._roots = now, generations.keys()
        wanted = {
            uuid: generations[uuid]
            for uuid, node in self._nova.hypervisors.items()
            if uuid in generations and node.hypervisor_type.lower() != _BARE_METAL
        }
        share = (now - self._polled_at) / self._refresh_seconds
        await self._placement.update(wanted, now, share)

    def _hypervisors_due(self, roots: AbstractSet[str], now: float) -> bool:
        """Whether to read the hypervisor list, which costs Nova one query per row.

        A new node is missing from the list until a cell maps it, so we retry for unknown providers.
        """
        unmatched = roots - self._nova.hypervisors.keys()
        age = now - self._hypervisors_at
        return math.isinf(age) or bool(
            unmatched and (age >= _UNMATCHED_SECONDS or not unmatched <= self._roots)
        )

    def _observe(self, now: float) -> Observation:
        cloud = Cloud(self._nova, self._placement.providers)
        objects: Iterable[Object] = chain(
            cloud.flavors(), cloud.hosts(), self._records(cloud), cloud.vms(now)
        )
        observed_objects, unreadable = dict[str, ObservedObject](), set[str]()
        for obj in objects:
            key = key_of(obj)
            before = self._last.objects.get(key)
            try:
                observed_objects[key] = before if before and before.obj == obj else _checked(obj)
            except InvalidInputError as invalid:
                unreadable.add(key)
                if key not in self._last.unreadable:
                    log.warning(
                        "object left out", source=OPENSTACK.name, key=key, error=str(invalid)
                    )
        return Observation(now, observed_objects, frozenset(unreadable))

    def _records(self, cloud: Cloud) -> list[Knowledge]:
        """The utilization records, which are updated rarely because they are one journal entry.

        Weighers take our own hosts' figures from the inventory. So a change on such a host waits
        for the next refresh, or for a change on another kind of node.
        """
        others = cloud.utilization(of_hosts=False)
        if self._utilization is None or self._utilization[0] != others:
            records = others + cloud.utilization(of_hosts=True)
            self._utilization = others, Knowledge("host-utilization", records, len(records), "True")
        return [self._utilization[1]]


def _checked(obj: Object) -> ObservedObject:
    """Write the object and read it back, because every replica must be able to read it."""
    return observed(read_object(dump_object(obj)))
