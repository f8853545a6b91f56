"""A copy of what Placement knows about compute nodes, kept current provider by provider."""

import asyncio
import heapq
import itertools
import math
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from collections.abc import Set as AbstractSet
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from pydantic import FiniteFloat, TypeAdapter
from pydantic.dataclasses import dataclass as checked

from moorage.clients.openstack.api import Api, GoneError
from moorage.model.resources import MIB, NOTHING, Capacity, Resources

T = TypeVar("T")

# Pinned and shared CPUs are counted as one pool.
_CPU_CLASSES = ("VCPU", "PCPU")
_MEMORY_CLASS = "MEMORY_MB"
ARRIVAL_SECONDS = 300  # For this long, a claim counts as new.


@checked(frozen=True, slots=True)
class Listed:
    uuid: str
    generation: int
    name: str = ""
    parent_provider_uuid: str | None = None


@checked(frozen=True, slots=True)
class _Inventory:
    total: int
    reserved: int = 0
    allocation_ratio: FiniteFloat = 1.0

    @property
    def capacity(self) -> int:
        return max(int((self.total - self.reserved) * self.allocation_ratio), 0)


@checked(frozen=True, slots=True)
class _Allocation:
    resources: dict[str, int]


_LISTED = TypeAdapter(list[Listed])
_INVENTORIES = TypeAdapter(dict[str, _Inventory])
_ALLOCATIONS = TypeAdapter(dict[str, _Allocation])
_WORDS = TypeAdapter(frozenset[str])


class Claim(NamedTuple):
    size: Resources
    noticed: float | None  # None if it was there when the provider was first read.


@dataclass(frozen=True, slots=True)
class Provider:
    generation: int
    capacity: Capacity
    traits: frozenset[str]
    aggregates: frozenset[str]
    # The key is the consumer: a server, or a migration that holds the server's source host.
    claims: Mapping[str, Claim] = field(default_factory=dict)
    read_at: float = 0.0
    newest_claim: float = 0.0
    serial: int = 0  # Reads may overlap, and the one that began later wins.

    @property
    def used(self) -> Resources:
        used = NOTHING
        for claim in self.claims.values():
            used = used.plus(claim.size)
        return used


class PlacementCopy:
    """Reads a provider again when its generation changes.

    Deleting an allocation does not change the generation. So a provider is also read when Nova
    reports a change to one of its consumers, and all providers are read in rotation.
    """

    def __init__(self, api: Api) -> None:
        self._api = api
        self.providers: dict[str, Provider] = {}
        self._suspect: set[str] = set()
        self._serials = itertools.count(1)

    async def roots(self) -> dict[str, Listed]:
        """Child providers hold only devices."""
        reply = await self._api.get(
            "placement", "/resource_providers", "resource_providers", _LISTED
        )
        return {one.uuid: one for one in reply.value if not one.parent_provider_uuid}

    def suspect(self, consumers: AbstractSet[str]) -> None:
        if consumers:
            self._suspect.update(
                uuid for uuid, one in self.providers.items() if not consumers.isdisjoint(one.claims)
            )

    def new_claims(self, now: float) -> Iterator[str]:
        """The consumers whose claims we noticed lately."""
        since = now - ARRIVAL_SECONDS
        for provider in self.providers.values():
            claims = provider.claims.items() if provider.newest_claim > since else ()
            yield from (consumer for consumer, claim in claims if (claim.noticed or 0) > since)

    def has_claim(self, consumers: Collection[str]) -> set[str]:
        return {name for one in self.providers.values() for name in one.claims if name in consumers}

    async def update(self, generations: Mapping[str, int], now: float, share: float) -> None:
        """Read the changed providers, and `share` of all in rotation. A fault loses no work."""
        providers = self.providers
        for uuid in providers.keys() - generations.keys():
            del providers[uuid]
        self._suspect &= providers.keys()
        in_rotation = math.ceil(len(providers) * min(share, 1))
        due = set(heapq.nsmallest(in_rotation, providers, key=lambda uuid: providers[uuid].read_at))
        due |= self._suspect
        due.update(
            uuid
            for uuid, generation in generations.items()
            if uuid not in providers or providers[uuid].generation != generation
        )
        await self._each(due, lambda uuid: self._read(uuid, generations[uuid], now))

    async def reread(self, uuids: Iterable[str], now: float) -> None:
        """Read the capacity and the claims of known providers, without retries."""

        async def read(uuid: str) -> None:
            serial, path = next(self._serials), f"/resource_providers/{uuid}"
            get = self._api.get_once
            inventories, allocations = await asyncio.gather(
                get("placement", f"{path}/inventories", "inventories", _INVENTORIES),
                get("placement", f"{path}/allocations", "allocations", _ALLOCATIONS),
            )
            if known := self.providers.get(uuid):
                self._store(
                    uuid, replace(known, capacity=_capacity(inventories)), allocations, serial, now
                )

        await self._each(uuids, read)

    async def _each(self, uuids: Iterable[str], read: Callable[[str], Awaitable[None]]) -> None:
        waiting = iter(sorted(uuids))

        async def read_some() -> None:
            for uuid in waiting:
                # The provider was deleted, or a proxy answered 404. The next list shows which.
                with suppress(GoneError):
                    await read(uuid)

        try:
            async with asyncio.TaskGroup() as readers:
                for _ in range(self._api.concurrency):
                    readers.create_task(read_some())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _read(self, uuid: str, generation: int, now: float) -> None:
        """`generation` predates these reads, so the next poll notices a write made during them."""
        provider = self.providers.get(uuid)
        if provider is None or provider.generation != generation:
            provider = Provider(
                generation,
                _capacity(await self._part(uuid, "inventories", _INVENTORIES)),
                await self._part(uuid, "traits", _WORDS),
                await self._part(uuid, "aggregates", _WORDS),
            )
        serial = next(self._serials)
        allocations = await self._part(uuid, "allocations", _ALLOCATIONS)
        self._store(uuid, provider, allocations, serial, now)
        self._suspect.discard(uuid)

    def _store(
        self,
        uuid: str,
        provider: Provider,
        allocations: Mapping[str, _Allocation],
        serial: int,
        now: float,
    ) -> None:
        known = self.providers.get(uuid)
        if known and known.serial > serial:
            return
        claims = {}
        for consumer, one in allocations.items():
            before = known.claims.get(consumer, Claim(NOTHING, now)).noticed if known else None
            claims[consumer] = Claim(_size(one.resources), before)
        newest = max((claim.noticed or 0 for claim in claims.values()), default=0)
        self.providers[uuid] = replace(
            provider, claims=claims, read_at=now, newest_claim=newest, serial=serial
        )

    async def _part(self, uuid: str, name: str, shape: TypeAdapter[T]) -> T:
        path = f"/resource_providers/{uuid}/{name}"
        return (await self._api.get("placement", path, name, shape)).value


def _capacity(inventories: Mapping[str, _Inventory]) -> Capacity:
    cpus = [inventories[name].capacity for name in _CPU_CLASSES if name in inventories]
    memory = inventories.get(_MEMORY_CLASS)
    return Capacity(sum(cpus) if cpus else None, memory.capacity * MIB if memory else None)


def _size(amounts: Mapping[str, int]) -> Resources:
    cpu = sum(amounts.get(name, 0) for name in _CPU_CLASSES)
    return Resources(cpu, amounts.get(_MEMORY_CLASS, 0) * MIB)
