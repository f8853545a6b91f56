"""Reading one of Placement's providers."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from pydantic import FiniteFloat, TypeAdapter
from pydantic.dataclasses import dataclass as checked

from moorage.clients.openstack.api import Api
from moorage.model.inventory.provider import NO_LIMIT, Inventory, Provider

T = TypeVar("T")
Allocations = Mapping[str, Mapping[str, int]]  # By consumer and class.


@checked(frozen=True, slots=True)
class Listed:
    uuid: str
    generation: int
    name: str = ""
    parent_provider_uuid: str | None = None
    root_provider_uuid: str | None = None


@checked(frozen=True, slots=True)
class _Inventory:
    total: int
    reserved: int = 0
    allocation_ratio: FiniteFloat = 1.0
    min_unit: int = 1
    max_unit: int = NO_LIMIT
    step_size: int = 1


@checked(frozen=True, slots=True)
class _Allocation:
    resources: dict[str, int]


_LISTED = TypeAdapter(list[Listed])
_INVENTORIES = TypeAdapter(dict[str, _Inventory])
_ALLOCATIONS = TypeAdapter(dict[str, _Allocation])
_USAGES = TypeAdapter(dict[str, int])
_WORDS = TypeAdapter(frozenset[str])


class ProviderReader:
    def __init__(self, api: Api, *, retry: bool) -> None:
        self._api, self._retry = api, retry

    async def listed(self, **query: str) -> list[Listed]:
        key = "resource_providers"
        return (await self._api.get("placement", f"/{key}", key, _LISTED, **query)).value

    async def provider(self, listed: Listed) -> Provider:
        """Without its usage, and without its place in a tree."""
        uuid = listed.uuid
        return Provider(
            listed.name,
            inventories=await self.inventories(uuid),
            traits=await self._part(uuid, "traits", _WORDS),
            aggregates=await self._part(uuid, "aggregates", _WORDS),
        )

    async def inventories(self, uuid: str) -> dict[str, Inventory]:
        found = await self._part(uuid, "inventories", _INVENTORIES)
        return {
            resource: Inventory(*(getattr(one, name) for name in Inventory._fields))
            for resource, one in sorted(found.items())
        }

    async def allocations(self, uuid: str) -> Allocations:
        found = await self._part(uuid, "allocations", _ALLOCATIONS)
        return {consumer: one.resources for consumer, one in found.items()}

    async def usages(self, uuid: str) -> Mapping[str, int]:
        return await self._part(uuid, "usages", _USAGES)

    async def _part(self, uuid: str, name: str, shape: TypeAdapter[T]) -> T:
        path = f"/resource_providers/{uuid}/{name}"
        if self._retry:
            return (await self._api.get("placement", path, name, shape)).value
        return await self._api.get_once("placement", path, name, shape)


def with_usage(provider: Provider, allocations: Iterable[Mapping[str, int]]) -> Provider:
    used: Counter[str] = Counter()
    for amounts in allocations:
        used.update(amounts)
    # An inventory may have gone between the two reads.
    usages = {name: used[name] for name in provider.inventories if used[name]}
    return replace(provider, usages=usages)
