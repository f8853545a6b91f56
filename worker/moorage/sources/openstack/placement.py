"""A copy of what Placement knows about compute nodes, kept current tree by tree."""

import asyncio
import heapq
import itertools
import math
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from collections.abc import Set as AbstractSet
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from moorage.clients.openstack.api import Api, GoneError
from moorage.model.inventory.provider import CPU_CLASSES, MEMORY_MB, SHARES, Provider
from moorage.model.resources import MIB, NOTHING, Capacity, Resources
from moorage.sources.openstack.providers import Allocations, Listed, ProviderReader, with_usage

ARRIVAL_SECONDS = 300  # For this long, a claim counts as new.


@lru_cache(maxsize=256)
def _shared(classes: frozenset[str]) -> frozenset[str]:
    return classes


class Claim(NamedTuple):
    size: Resources
    noticed: float | None  # None if it was there when the provider was first read.
    classes: frozenset[str] = frozenset()  # On any provider of the tree.


class Member(NamedTuple):
    """A provider, and its entry in Placement's list when it was read."""

    listed: Listed
    provider: Provider


@dataclass(frozen=True, slots=True)
class Tree:
    """A compute node's provider and those below it."""

    members: tuple[Member, ...]  # The root comes first.
    # The key is the consumer: a server, or a migration that holds the server's source host.
    claims: Mapping[str, Claim] = field(default_factory=dict)
    read_at: float = 0.0
    newest_claim: float = 0.0
    serial: int = 0  # Reads may overlap, and the one that began later wins.

    @property
    def root(self) -> Provider:
        return self.members[0].provider

    @property
    def capacity(self) -> Capacity:
        """A host's own figure for CPU is the sum of the shared and the pinned ones."""
        inventories = self.root.inventories
        cpus = [inventories[name].capacity for name in CPU_CLASSES if name in inventories]
        memory = inventories.get(MEMORY_MB)
        return Capacity(sum(cpus) if cpus else None, memory.capacity * MIB if memory else None)

    @property
    def used(self) -> Resources:
        return _size(self.root.usages)


class PlacementCopy:
    """Reads a tree again when the generation of one of its providers changes.

    Deleting an allocation does not change a generation. So a tree is also read when Nova reports a
    change to one of its consumers, and all trees are read in rotation.
    """

    def __init__(self, api: Api) -> None:
        self._concurrency = api.concurrency
        self._patient, self._quick = (ProviderReader(api, retry=one) for one in (True, False))
        self.trees: dict[str, Tree] = {}  # By the root's UUID.
        self.sharing: dict[str, Member] = {}
        self._listed: dict[str, list[Listed]] = {}
        self._suspect: set[str] = set()
        self._serials = itertools.count(1)

    async def roots(self) -> dict[str, Listed]:
        listed = sorted(await self._patient.listed(), key=lambda one: one.name)
        roots = {one.uuid: one for one in listed if not one.parent_provider_uuid}
        self._listed = {uuid: [root] for uuid, root in roots.items()}
        for one in listed:
            if one.parent_provider_uuid and one.root_provider_uuid in roots:
                self._listed[one.root_provider_uuid].append(one)
        return roots

    def suspect(self, consumers: AbstractSet[str]) -> None:
        if consumers:
            self._suspect.update(
                uuid for uuid, one in self.trees.items() if not consumers.isdisjoint(one.claims)
            )

    def new_claims(self, now: float) -> Iterator[str]:
        """The consumers whose claims we noticed lately."""
        since = now - ARRIVAL_SECONDS
        for tree in self.trees.values():
            claims = tree.claims.items() if tree.newest_claim > since else ()
            yield from (consumer for consumer, claim in claims if (claim.noticed or 0) > since)

    def has_claim(self, consumers: Collection[str]) -> set[str]:
        return {name for one in self.trees.values() for name in one.claims if name in consumers}

    async def update(self, roots: AbstractSet[str], now: float, share: float) -> None:
        """Read the changed trees, and `share` of all in rotation. A fault loses no work."""
        trees, listed = self.trees, self._listed
        for uuid in trees.keys() - roots:
            del trees[uuid]
        self._suspect &= trees.keys()
        in_rotation = math.ceil(len(trees) * min(share, 1))
        due = set(heapq.nsmallest(in_rotation, trees, key=lambda uuid: trees[uuid].read_at))
        due |= self._suspect
        due.update(
            uuid
            for uuid in roots
            if uuid not in trees or [one.listed for one in trees[uuid].members] != listed[uuid]
        )
        await self._each(due, lambda uuid: self._read(listed[uuid], now))

    async def update_sharing(self, *, may_exist: bool) -> None:
        """Call this after `update`, so that their usage includes the VMs that the hosts list."""
        found = await self._patient.listed(required=SHARES) if may_exist else []
        sharing = {}
        for one in found:
            with suppress(GoneError):
                provider = await self._provider(one, self.sharing.get(one.uuid))
                usages = await self._patient.usages(one.uuid)
                sharing[one.uuid] = Member(one, with_usage(provider, [usages]))
        self.sharing = {uuid: one for uuid, one in sharing.items() if uuid not in self.trees}

    async def reread(self, uuids: Iterable[str], now: float) -> None:
        """Read the capacity and the claims of known trees, without retries."""

        async def read(uuid: str) -> None:
            if known := self.trees.get(uuid):
                serial, (root, *children) = next(self._serials), known.members
                inventories, allocations = await asyncio.gather(
                    self._quick.inventories(uuid), self._allocations(known.members, self._quick)
                )
                root = root._replace(provider=replace(root.provider, inventories=inventories))
                self._store([root, *children], allocations, serial, now)

        uuids = list(uuids)
        await self._each(uuids, read)
        for uuid, (listed, provider) in list(self.sharing.items()) if uuids else ():
            with suppress(GoneError):
                usages = await self._quick.usages(uuid)
                self.sharing[uuid] = Member(listed, with_usage(provider, [usages]))

    async def _each(self, uuids: Iterable[str], read: Callable[[str], Awaitable[None]]) -> None:
        waiting = iter(sorted(uuids))

        async def read_some() -> None:
            for uuid in waiting:
                # A provider was deleted, or a proxy answered 404. The next list shows which.
                with suppress(GoneError):
                    await read(uuid)

        try:
            async with asyncio.TaskGroup() as readers:
                for _ in range(self._concurrency):
                    readers.create_task(read_some())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _read(self, listed: list[Listed], now: float) -> None:
        """`listed` predates these reads, so the next poll notices a write made during them."""
        tree = self.trees.get(listed[0].uuid)
        known = {one.listed.uuid: one for one in tree.members} if tree else {}
        members = [Member(one, await self._provider(one, known.get(one.uuid))) for one in listed]
        serial = next(self._serials)
        self._store(members, await self._allocations(members, self._patient), serial, now)
        self._suspect.discard(listed[0].uuid)

    async def _provider(self, listed: Listed, known: Member | None) -> Provider:
        is_current = known is not None and known.listed == listed
        return known.provider if known and is_current else await self._patient.provider(listed)

    @staticmethod
    async def _allocations(members: Iterable[Member], reader: ProviderReader) -> list[Allocations]:
        """The root goes first. So a VM that the host lists is counted on its devices too."""
        return [await reader.allocations(one.listed.uuid) for one in members]

    def _store(
        self, members: list[Member], allocations: list[Allocations], serial: int, now: float
    ) -> None:
        uuid = members[0].listed.uuid
        known = self.trees.get(uuid)
        if known and known.serial > serial:
            return
        claims = {}
        for consumer, amounts in allocations[0].items():
            before = known.claims.get(consumer, Claim(NOTHING, now)).noticed if known else None
            classes = frozenset(name for some in allocations for name in some.get(consumer, ()))
            claims[consumer] = Claim(_size(amounts), before, _shared(classes))
        counted = tuple(
            Member(listed, with_usage(provider, some.values()))
            for (listed, provider), some in zip(members, allocations, strict=True)
        )
        newest = max((claim.noticed or 0 for claim in claims.values()), default=0)
        self.trees[uuid] = Tree(counted, claims, now, newest, serial)


def _size(amounts: Mapping[str, int]) -> Resources:
    cpu = sum(amounts.get(name, 0) for name in CPU_CLASSES)
    return Resources(cpu, amounts.get(MEMORY_MB, 0) * MIB)
