"""HostTopology objects."""

import sys
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, Self, TypeVar

from pydantic import Field, model_validator

from moorage.model.demand.guest import MAX_CELLS
from moorage.model.errors import InvalidInputError
from moorage.model.inventory import topology as model
from moorage.wire import limits
from moorage.wire.fields import Count, Few, Json, Label, Many, Time, without_empty
from moorage.wire.objects.common import (
    MOORAGE,
    Document,
    Part,
    Words,
    document,
    dump_time,
    id_set,
)

T = TypeVar("T")
_Cpus = Annotated[tuple[Count, ...], Field(max_length=limits.CPUS_IN_CELL, fail_fast=True)]


@lru_cache(maxsize=1_024)
def _shared(cpus: tuple[T, ...]) -> tuple[T, ...]:
    """Hosts of one make number their CPUs alike."""
    return cpus


class Pages(Part):
    size_kb: Annotated[int, Field(ge=1, le=limits.USAGE)]
    total: Annotated[int, Field(ge=0, le=limits.USAGE)]
    used: Annotated[int, Field(ge=0, le=limits.USAGE)] = 0
    reserved: Count = 0


class CellUsage(Part):
    cpus: Count = Field(0, description="Shared CPUs only.")
    memory_mb: Count = Field(0, alias="memoryMb")


class NumaCell(Part):
    id: Count
    socket: Count | None = None
    shared_cpus: _Cpus = ()
    dedicated_cpus: _Cpus = ()
    pinned_cpus: _Cpus = ()
    siblings: Annotated[
        tuple[_Cpus, ...], Field(max_length=limits.CPUS_IN_CELL, fail_fast=True)
    ] = ()
    memory_mb: Count = Field(alias="memoryMb")
    usage: CellUsage = CellUsage()
    pages: Annotated[tuple[Pages, ...], Field(max_length=16, fail_fast=True)] = ()

    def value(self) -> model.Cell:
        def cpus(listed: tuple[int, ...]) -> tuple[int, ...]:
            return _shared(tuple(sorted(set(listed))))

        pages = (model.Pages(one.size_kb, one.total, one.used + one.reserved) for one in self.pages)
        return model.Cell(
            self.id,
            self.socket,
            cpus(self.shared_cpus),
            cpus(self.dedicated_cpus),
            cpus(self.pinned_cpus),
            _shared(tuple(sorted(tuple(sorted(core)) for core in self.siblings if core))),
            self.memory_mb,
            self.usage.cpus,
            self.usage.memory_mb,
            tuple(sorted(pages)),
        )


class DeviceKind(Part):
    vendor_id: Label = Field("", alias="vendorId")
    product_id: Label = Field("", alias="productId")
    device_type: Label = Field("", description="type-PCI, type-PF, type-VF or vdpa.")
    numa_cell: Count | None = None
    tags: Words = Field(default_factory=dict, max_length=100)

    def device_kind(self) -> model.DeviceKind:
        tags = tuple(sorted(self.tags.items()))
        return model.DeviceKind(
            self.vendor_id, self.product_id, self.device_type, self.numa_cell, tags
        )


class PciPool(DeviceKind):
    free: Count = 0


class HostTopologySpec(Part):
    host: Label = Field("", description="The same as the object's name.")
    cells: Annotated[tuple[NumaCell, ...], Field(max_length=MAX_CELLS, fail_fast=True)] = ()
    pci_pools: Few[PciPool] = Field(default_factory=list)

    @model_validator(mode="after")
    def _has_distinct_cells(self) -> Self:
        if len({cell.id for cell in self.cells}) < len(self.cells):
            raise ValueError("two cells have the same id")
        return self


class HostTopologyStatus(Part):
    observed_at: Time | None = Field(None, description="When it was read from Nova.")
    instances: Many[Label] | None = Field(
        None, description="The VMs that its figures include. If absent, those that the host lists."
    )
    nova_cell: Label = Field("", description="VMs do not migrate between two of these.")


class HostTopology(Document):
    spec: HostTopologySpec = HostTopologySpec()
    status: HostTopologyStatus = HostTopologyStatus()

    def value(self) -> model.Topology:
        name, spec, instances = self.metadata.name, self.spec, self.status.instances
        if spec.host not in {"", name}:
            raise InvalidInputError("must be the object's name", "spec", "host")
        return model.Topology(
            name,
            tuple(cell.value() for cell in spec.cells),
            _merged(spec.pci_pools),
            self.status.observed_at,
            None if instances is None else id_set(instances),
            sys.intern(self.status.nova_cell),
        )


def _merged(pools: Iterable[PciPool]) -> tuple[model.Pool, ...]:
    """A claim names a pool by its kind, so there is one pool of each."""
    free: Counter[model.DeviceKind] = Counter()
    for pool in pools:
        free[pool.device_kind()] += pool.free
    return tuple(model.Pool(kind, min(count, limits.COUNT)) for kind, count in free.items())


def dump_topology(topology: model.Topology) -> Json:
    spec = {
        "host": topology.name,
        "cells": list(map(_dump_cell, topology.cells)),
        "pciPools": [dump_device_kind(kind) | {"free": free} for kind, free in topology.pools],
    }
    status = without_empty(observedAt=dump_time(topology.observed_at), novaCell=topology.nova_cell)
    if topology.instances is not None:
        status["instances"] = sorted(topology.instances)
    return document(MOORAGE, topology, spec, status)


def dump_device_kind(kind: model.DeviceKind) -> Json:
    ids = {"vendorId": kind.vendor_id, "productId": kind.product_id, "numaCell": kind.cell}
    return ids | without_empty(deviceType=kind.device_type, tags=dict(kind.tags))


def _dump_cell(cell: model.Cell) -> Json:
    return {
        "id": cell.id,
        "socket": cell.socket,
        "sharedCpus": list(cell.shared_cpus),
        "dedicatedCpus": list(cell.dedicated_cpus),
        "pinnedCpus": list(cell.pinned_cpus),
        "siblings": list(map(list, cell.siblings)),
        "memoryMb": cell.memory_mb,
        "usage": {"cpus": cell.used_cpus, "memoryMb": cell.used_memory_mb},
        "pages": [{"sizeKb": kb, "total": total, "used": used} for kb, total, used in cell.pages],
    }
