"""Polling Placement and Nova."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from collections.abc import Set as AbstractSet
from functools import partial
from itertools import chain

import structlog
from pydantic import TypeAdapter

from moorage.clients.openstack.api import Api, in_thread
from moorage.clients.openstack.replies import Server
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.inventory.knowledge import Knowledge
from moorage.model.inventory.names import PROJECT_NAMES, UNPLACED_SERVERS, names_as_knowledge
from moorage.model.inventory.topology import Topology
from moorage.model.ledger.reservation import Hold
from moorage.model.objects import Object, SourceStatus, key_of
from moorage.model.observation import Finished, Observation, ObservedObject, Reread
from moorage.settings.nova import OpenStackSettings
from moorage.sources.openstack.cells import CellDatabase
from moorage.sources.openstack.endings import find_finished, is_novas
from moorage.sources.openstack.nova import NovaCopy
from moorage.sources.openstack.objects import IN_TRANSIT, Cloud
from moorage.sources.openstack.placement import Member, PlacementCopy, Tree
from moorage.sources.openstack.projects import KeystoneCopy
from moorage.sources.openstack.providers import Listed
from moorage.sources.openstack.reads import PATIENCE_SECONDS, Reads
from moorage.sources.source import Source
from moorage.wire.fields import Json
from moorage.wire.objects import dump_object, observed, read_object

log = structlog.get_logger()

OPENSTACK = SourceStatus("openstack", live=True)
_BARE_METAL = "ironic"
_UNMATCHED_SECONDS = 60
_GROUPS_SECONDS = 60
_CLAIM_SECONDS = 30
_FIRST_PATIENCE_SECONDS = 70
_PAUSE_PER_READ_SECOND = 10  # Lists without a changes-since filter get a tenth of the time.


class OpenStackSource(Source):
    identity = OPENSTACK
    on_demand = True

    def __init__(
        self, settings: OpenStackSettings, holds: Callable[[], Iterable[Hold]] | None = None
    ) -> None:
        """A worker passes `holds`, so that we can ask Nova about their requests.

        Without it this is a one-off read, which waits for every list however long that takes.
        """
        self.interval = settings.openstack_poll_seconds
        self._refresh_seconds = settings.openstack_refresh_seconds
        self._holds = holds or tuple
        self._api = Api(settings.openstack_cloud, settings.openstack_concurrency)
        self._nova = NovaCopy(self._api)
        self._placement = PlacementCopy(self._api)
        self._keystone = KeystoneCopy(self._api)
        urls = settings.openstack_cell_databases
        self._cells = [
            CellDatabase(url, self._refresh_seconds)
            for url in (urls.get_secret_value().split() if urls else ())
        ]
        self._reads = Reads(_FIRST_PATIENCE_SECONDS if holds else None)
        # No decision needs a name, so a worker's poll hardly waits for Keystone.
        self._name_reads = Reads(PATIENCE_SECONDS if holds else None)
        self._roots: AbstractSet[str] = frozenset()
        self._polled_at = self._observed_at = -math.inf
        self._utilization: tuple[list[Json], Knowledge] | None = None
        self._finished: list[Finished] = []
        self._provider_of: dict[str, str] = {}
        self._objects: dict[str, ObservedObject] = {}
        self._unreadable: frozenset[str] = frozenset()

    async def poll(self, now: float) -> Observation:
        """Always observe anew, because a new leader's view must be later than the journal's."""
        nova, reads = self._nova, self._reads
        await reads.run("servers", self._read_changed_servers, now)
        await reads.run("all servers", self._refresh, now, self._refresh_seconds)
        await reads.run("services", nova.read_services_and_aggregates, now)
        if error := reads.error("services"):  # This list survives a cell, so Nova itself is down.
            raise error
        if not reads.have_succeeded("services"):
            raise UnavailableError("Nova has not listed its services yet")
        await self._read_providers(now)
        # Read migrations after Placement, so that we know every migration that has a claim.
        starting = self._may_include_a_migration(self._placement.new_claims(now))
        await reads.run("migrations", partial(self._read_migrations, starting=starting), now)
        await reads.run("flavors", nova.read_flavors, now, self._pause("flavors"))
        await reads.run("images", partial(nova.read_images, now), now)
        soon = max(_GROUPS_SECONDS, self._pause("groups"))
        every = min(soon, self._refresh_seconds) if nova.groups_stale else self._refresh_seconds
        await reads.run("groups", nova.read_groups, now, every)
        await self._name_reads.run("projects", self._keystone.read, now, self._refresh_seconds)
        for cell in self._cells:
            await reads.run(cell.name, partial(cell.read, now), now, self._pause(cell.name))
        await reads.run("holds", partial(self._check_holds, now), now)
        self._polled_at = now
        # A claim that Nova gives back raises no generation, and may change no server.
        unsettled = set(filter(self._is_unsettled, self._placement.new_claims(now)))
        self._placement.suspect(unsettled)
        self.expects_change = bool(unsettled)
        return await self._observe(now)

    async def reread(self, hosts: Collection[str], now: float) -> Reread:
        before = dict(self._placement.trees)
        await self._reread_providers(hosts, now)
        finished = await self._find_finished(now, hosts)

        def providers() -> dict[str, Tree]:
            # Include the hosts that a running poll has read, but not yet observed.
            asked, known = set(map(self._provider_of.get, hosts)), self._placement.trees
            return self._changed_since(before) | {u: known[u] for u in known.keys() & asked}

        if self._may_include_a_migration(self._unobserved_claims(providers())):
            await self._read_migrations(starting=True)
        return Reread(self._renew(providers(), now), tuple(finished))

    async def nova_time(self) -> float:
        """The time by nova-api's clock, to the second."""
        return (
            await self._api.get(
                "compute", "/flavors/detail", "flavors", TypeAdapter(object), limit=1
            )
        ).at

    @property
    def servers(self) -> Mapping[str, Server]:
        return self._nova.servers

    async def close(self) -> None:
        self._reads.cancel()
        self._name_reads.cancel()
        self._api.close()

    def _pause(self, name: str) -> float:
        return _PAUSE_PER_READ_SECOND * self._reads.took(name)

    async def _read_changed_servers(self) -> None:
        self._placement.suspect(await self._nova.read_changed_servers())

    async def _read_migrations(self, *, starting: bool) -> None:
        self._placement.suspect(await self._nova.read_changed_migrations(starting=starting))

    async def _refresh(self) -> None:
        self._placement.suspect(await self._nova.read_all_servers(self._placement.has_claim))
        self._utilization = None

    async def _read_providers(self, now: float) -> None:
        roots = await self._placement.roots()
        await self._read_hypervisors(roots, now)
        wanted = {
            uuid
            for uuid, node in self._nova.hypervisors.items()
            if uuid in roots and node.hypervisor_type.lower() != _BARE_METAL
        }
        share = (now - self._polled_at) / self._refresh_seconds
        await self._placement.update(wanted, now, share)
        await self._placement.update_sharing(
            may_exist=not roots.keys() <= self._nova.hypervisors.keys()
        )

    async def _read_hypervisors(self, roots: Mapping[str, Listed], now: float) -> None:
        """The list costs Nova a query per row. A node is missing from it until a cell maps it."""
        unmatched = roots.keys() - self._nova.hypervisors.keys()
        every = self._refresh_seconds
        if unmatched:
            every = min(every, _UNMATCHED_SECONDS) if unmatched <= self._roots else 0
        self._roots = roots.keys()
        await self._reads.run("hypervisors", self._nova.read_hypervisors, now, every)
        if self._reads.error("hypervisors") or not self._reads.have_succeeded("hypervisors"):
            self._nova.guess_hypervisors({uuid: roots[uuid].name for uuid in unmatched})

    async def _reread_providers(self, hosts: Iterable[str], now: float) -> None:
        await self._placement.reread(filter(None, map(self._provider_of.get, hosts)), now)

    async def _check_holds(self, now: float) -> None:
        finished = await self._find_finished(now)
        self._finished += finished

    async def _find_finished(self, now: float, on: Collection[str] | None = None) -> list[Finished]:
        """Among the holds that no claim in Placement is about to confirm."""
        doubtful = []
        for hold in filter(is_novas, self._holds()):
            provider = self._placement.trees.get(self._provider_of.get(hold.target_host, ""))
            # Without the shim's word that Nova claimed it, give Nova time to do so.
            is_due = hold.claimed_at is not None or now - (hold.start or 0) > _CLAIM_SECONDS
            if provider and (is_due if on is None else hold.target_host in on):
                in_place = hold.target_host in hold.previous_hosts
                doubtful += [hold] * (in_place or hold.instance not in provider.claims)
        finished, hosts = await find_finished(self._api, doubtful)
        # A request may have ended well since we read Placement. Its VM must count before its hold
        # goes.
        await self._reread_providers(hosts, now)
        return finished

    def _is_unsettled(self, consumer: str) -> bool:
        server = self._nova.servers.get(consumer)
        if server is None:
            return consumer not in self._nova.server_of_migration
        return server.status in IN_TRANSIT

    def _may_include_a_migration(self, consumers: Iterable[str]) -> bool:
        """A migration takes over its server's claim, under an id that we do not know yet."""
        known = self._nova.servers, self._nova.server_of_migration
        unknown = {one for one in consumers if all(one not in some for some in known)}
        return bool(unknown and unknown - {hold.instance for hold in self._holds()})

    def _unobserved_claims(self, providers: Mapping[str, Tree]) -> set[str]:
        return {
            consumer
            for provider in providers.values()
            for consumer, claim in provider.claims.items()
            if (claim.noticed or 0) > self._observed_at
        }

    def _changed_since(self, before: Mapping[str, Tree]) -> dict[str, Tree]:
        providers = self._placement.trees.items()
        return {uuid: one for uuid, one in providers if before.get(uuid) is not one}

    async def _observe(self, now: float) -> Observation:
        finished, self._finished = tuple(self._finished), []
        providers = dict(self._placement.trees)
        build = partial(self._build, self._nova.snapshot(), providers, self._sharing(), now)
        self._objects, self._unreadable, self._provider_of = await in_thread(build)
        self._observed_at = now
        self._renew(self._changed_since(providers), now)  # They were read again meanwhile.
        return Observation(
            now,
            self._objects,
            self._unreadable | self._unread_topologies(),
            complete=self._reads.have_succeeded("all servers", "hypervisors", "flavors"),
            trouble=self._reads.trouble("servers", "services", "migrations"),
            finished=finished,
        )

    def _build(
        self, nova: NovaCopy, providers: Mapping[str, Tree], sharing: list[Member], now: float
    ) -> tuple[dict[str, ObservedObject], frozenset[str], dict[str, str]]:
        cloud = Cloud(nova, providers)
        nodes = cloud.provider_of()
        topologies = (cell.topologies.get(uuid) for cell in self._cells for uuid in nodes.values())
        objects: Iterable[Object] = chain(
            cloud.flavors(),
            cloud.hosts(),
            cloud.providers(sharing),
            filter(None, topologies),
            self._records(cloud),
            self._names(cloud),
            cloud.vms(now),
        )
        return *self._as_observed(objects), nodes

    def _sharing(self) -> list[Member]:
        return list(self._placement.sharing.values())

    def _unread_topologies(self) -> set[str]:
        """While a cell's database has never answered, its hosts keep what another worker read."""
        if self._reads.have_succeeded(*(cell.name for cell in self._cells)):
            return set()
        return {f"{Topology.kind}/{host}" for host in self._provider_of} - self._objects.keys()

    def _renew(self, providers: Mapping[str, Tree], now: float) -> frozenset[str]:
        """Put these providers' hosts, and the VMs that are new there, into the last observation.

        Where the other VMs are depends on other providers too, so those wait for the next poll.
        """
        current = set(self._provider_of.values())
        providers = {uuid: one for uuid, one in providers.items() if uuid in current}
        cloud = Cloud(self._nova, providers)
        new = self._unobserved_claims(providers)
        vms = (vm for vm in cloud.vms(now) if vm.name in new)
        renewed, _ = self._as_observed(chain(cloud.hosts(), cloud.providers(self._sharing()), vms))
        self._objects.update(renewed)
        return frozenset(renewed)

    def _as_observed(
        self, objects: Iterable[Object]
    ) -> tuple[dict[str, ObservedObject], frozenset[str]]:
        """Also returns the keys of those that exceed our limits."""
        observed_objects, unreadable = dict[str, ObservedObject](), set[str]()
        for obj in objects:
            key = key_of(obj)
            before = self._objects.get(key)
            try:
                observed_objects[key] = before if before and before.obj == obj else _checked(obj)
            except InvalidInputError as invalid:
                unreadable.add(key)
                if key not in self._unreadable:
                    log.warning(
                        "object left out", source=OPENSTACK.name, key=key, error=str(invalid)
                    )
        return observed_objects, frozenset(unreadable)

    def _names(self, cloud: Cloud) -> list[Knowledge]:
        lists = {PROJECT_NAMES: self._keystone.projects, UNPLACED_SERVERS: cloud.unplaced_servers()}
        return [names_as_knowledge(name, names) for name, names in lists.items() if names]

    def _records(self, cloud: Cloud) -> list[Knowledge]:
        """The utilization records, which are updated rarely because they are one journal entry.

        Weighers take our own hosts' figures from the inventory. So a change on such a host waits
        for the next refresh, or for a change on another kind of node.
        """
        others = cloud.utilization(of_hosts=False)
        known = self._utilization  # A refresh may reset it while this thread runs.
        if known is None or known[0] != others:
            records = others + cloud.utilization(of_hosts=True)
            knowledge = Knowledge("host-utilization", records, len(records), "True")
            self._utilization = known = others, knowledge
        return [known[1]]


def _checked(obj: Object) -> ObservedObject:
    """Write the object and read it back, because every replica must be able to read it."""
    return observed(read_object(dump_object(obj)))
