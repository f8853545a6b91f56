"""The figures of Nova's HostState, worked out from our objects, for its filters and weighers."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from moorage.engine.arrays import Vector
from moorage.engine.columns.facets import metadata_facet
from moorage.engine.columns.table import Pair
from moorage.engine.context import SchedulingContext
from moorage.engine.indexed_state import IndexedState
from moorage.engine.objects.free import DEFAULT_VIEW, CapacityView, held, hosts_seen_differently
from moorage.engine.objects.free_resources import free_resources
from moorage.engine.resources.host import HostResources
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import CPU_CLASSES, DISK_GB, MEMORY_MB, VCPU, Inventory
from moorage.model.ledger.reservation import FAILOVER, SLOT, Hold
from moorage.model.resources import MIB, Resources

# Nova knows of the VMs that are on their way, but of no other reservation.
_NOVAS_VIEW = CapacityView(ignored_types=frozenset({SLOT, FAILOVER}))
_UNKNOWN = Inventory(math.nan, 0, math.nan)  # type: ignore[arg-type]


class _HostState(NamedTuple):
    world: IndexedState
    host: Host
    hidden_holds: frozenset[str]

    def inventory(self, resource: str) -> Inventory:
        """Without a provider, the host's capacity stands for its total."""
        if root := self.world.root_of(self.host.name):
            return root.inventories.get(resource) or Inventory(0)
        cpu, memory = self.host.capacity
        total = {VCPU: cpu, MEMORY_MB: memory and memory // MIB, DISK_GB: None}.get(resource, 0)
        return _UNKNOWN if total is None else Inventory(int(total))

    def load(self) -> Resources:
        world, host = self.world, self.host
        return world.running(host).plus(held(world, host.name, self.hidden_holds))

    def free(self) -> HostResources:
        if not self.hidden_holds:
            return self.world.resources.free(self.host, _NOVAS_VIEW)
        view = _NOVAS_VIEW._replace(hidden_holds=self.hidden_holds)
        return free_resources(self.world, self.host, view)

    def arriving(self) -> set[str]:
        reservations = self.world.index.reservations_on[self.host.name].items()
        return {
            one.instance
            for name, one in reservations
            if isinstance(one, Hold) and name not in self.hidden_holds
        }

    def num_instances(self) -> float:
        landed = self.world.index.vms_on[self.host.name]
        return len(self.host.instances.union(landed, self.arriving()))

    def vcpus_total(self) -> float:
        return sum(self.inventory(resource).total for resource in CPU_CLASSES)

    def free_vcpus(self) -> float:
        return self.vcpus_total() * self.inventory(VCPU).allocation_ratio - float(self.load().cpu)

    def free_ram_mb(self) -> float:
        memory = self.inventory(MEMORY_MB)
        return memory.total - memory.reserved - float(self.load().memory / MIB)

    def free_disk_mb(self) -> float:
        disk, root = self.inventory(DISK_GB), self.world.root_of(self.host.name)
        if root is None or DISK_GB not in root.inventories:
            return disk.total
        used = disk.capacity - self.free().room[root.name, DISK_GB]
        return (disk.total - disk.reserved - used) * 1024


FIGURES: Mapping[str, Callable[[_HostState], float]] = {
    "vcpus_total": _HostState.vcpus_total,
    "vcpus_used": lambda state: float(state.load().cpu),
    "total_usable_ram_mb": lambda state: state.inventory(MEMORY_MB).total,
    "free_ram_mb": _HostState.free_ram_mb,
    "total_usable_disk_gb": lambda state: state.inventory(DISK_GB).total,
    "free_disk_mb": _HostState.free_disk_mb,
    "num_instances": _HostState.num_instances,
    "num_io_ops": lambda state: len(state.arriving()),
}
_FOR_WEIGHERS: Mapping[str, Callable[[_HostState], float]] = {
    "free_vcpus": _HostState.free_vcpus,
    "hypervisor_version": lambda state: state.host.hypervisor_version,
    "free_devices": lambda state: sum(pool.free for pool in state.free().pools),
}


def figure(run: SchedulingContext, name: str) -> Vector:
    """One figure for each candidate. NaN where the inventory does not say."""
    world, position = run.world, run.candidates.position
    column = world.fleet.column(("figure", name), partial(_figure_of, world), math.nan, np.float64)
    values: Vector = run.candidates.select(column)[0]
    if run.hidden_holds:
        values = values.copy()
        view = DEFAULT_VIEW._replace(hidden_holds=run.hidden_holds)
        for other in hosts_seen_differently(world, view) & position.keys() & world.hosts.keys():
            state = _HostState(world, world.hosts[other], run.hidden_holds)
            values[position[other]] = _function_of(name)(state)
    return values


def aggregate_minimum(
    run: SchedulingContext, key: str, default: float, parse: Callable[[str], float] = float
) -> Vector:
    """The least value that a candidate's aggregates give a setting. One bad value voids all."""
    facet, least = metadata_facet(key), np.full(run.candidates.size, np.inf)
    for text in run.world.fleet.facets.values(facet):
        try:
            value = parse(text)
        except ValueError:
            value = math.nan
        hosts = run.candidates.tagged((facet, text))
        least[hosts] = np.minimum(least[hosts], value)
    return np.where(np.isfinite(least), least, default)


def _function_of(name: str) -> Callable[[_HostState], float]:
    return FIGURES.get(name) or _FOR_WEIGHERS[name]


def _figure_of(world: IndexedState, host: Host, key: tuple[str, str]) -> Pair:
    return _function_of(key[1])(_HostState(world, host, frozenset())), 0
