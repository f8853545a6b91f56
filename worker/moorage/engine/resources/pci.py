"""Choosing PCI devices from a host's pools, as Nova does."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from moorage.engine.resources.rules import Alias, ResourceRules, is_true
from moorage.model.demand.guest import DeviceRequest
from moorage.model.inventory.topology import DeviceKind, Pool
from moorage.model.ledger.claim import DeviceClaim
from moorage.model.reason import Reason


class Nearby(NamedTuple):
    """Where a guest's cells are."""

    cells: Collection[int | None]
    same_socket: Collection[int | None]


def choose_devices(
    pools: Sequence[Pool],
    requests: Sequence[DeviceRequest],
    rules: ResourceRules,
    nearby: Nearby | None = None,
) -> tuple[DeviceClaim, ...] | Reason:
    """An alias that the rules lack is left out. The caller warns of it."""
    claims: list[DeviceClaim] = []
    for name, wanted, policy in requests:
        if (alias := rules.alias(name)) is None:
            continue
        matching = [pool for pool in pools if _matches(pool.kind, alias)]
        usable = [pool for pool in matching if _is_usable(pool.kind, alias)]
        if (free := _free(usable)) < wanted:
            return Reason(
                "devices_short", alias=name, amount=wanted, free=free, has_pool=bool(usable)
            )
        if nearby:
            # Nova narrows by cell before it drops the unusable pools, so those count here.
            near = _near(matching, wanted, policy or alias.numa_policy, nearby)
            usable = [pool for pool in near if _is_usable(pool.kind, alias)]
            if _free(usable) < wanted:
                return Reason("devices_far", alias=name, amount=wanted, free=free)
        for pool in usable:
            if (claim := DeviceClaim.of(pool, wanted)).devices:
                claims.append(claim)
                pools, wanted = without(pools, claim), wanted - claim.devices  # noqa: PLW2901
    return tuple(claims)


def without(pools: Sequence[Pool], claim: DeviceClaim) -> tuple[Pool, ...]:
    return tuple(
        Pool(kind, max(free - claim.devices, 0) if kind == claim.kind else free)
        for kind, free in pools
    )


def _free(pools: Sequence[Pool]) -> int:
    return sum(pool.free for pool in pools)


def _near(pools: list[Pool], wanted: int, policy: str, nearby: Nearby) -> list[Pool]:
    """Each policy widens the choice only if the guest's own cells have too few."""
    own = [pool for pool in pools if pool.kind.cell in nearby.cells]
    if policy == "required" or _free(own) >= wanted:
        return own
    if policy == "socket":
        return [pool for pool in pools if pool.kind.cell in nearby.same_socket]
    own += (pool for pool in pools if pool.kind.cell is None)
    if policy == "legacy" or _free(own) >= wanted:
        return own
    return own + [pool for pool in pools if pool not in own]


@lru_cache(maxsize=4_096)
def _matches(kind: DeviceKind, alias: Alias) -> bool:
    ids = {"vendor_id": kind.vendor_id, "product_id": kind.product_id}
    values = {**dict(kind.tags), **ids, "device_type": kind.device_type}
    return any(
        all(values.get(key, "").lower() == value for key, value in wanted)
        for wanted in alias.alternatives
    )


@lru_cache(maxsize=4_096)
def _is_usable(kind: DeviceKind, alias: Alias) -> bool:
    """A physical function goes only to an alias that says so. Some pools are only for ports."""
    if kind.device_type == "type-PF":
        return any(("device_type", "type-pf") in wanted for wanted in alias.alternatives)
    return kind.device_type != "vdpa" and not is_true(dict(kind.tags).get("remote_managed", ""))
