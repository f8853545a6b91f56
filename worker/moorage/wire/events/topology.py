"""A host's NUMA cells and PCI pools in Nova's own form, from the shim or from a cell database."""

from typing import Any

from pydantic import Field

from moorage.model import events as model
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.topology import Topology
from moorage.wire.events.base import Event
from moorage.wire.fields import NOVA_DATA, Json, Label, Many, Name, Time, validated
from moorage.wire.objects.topology import HostTopology

# A pool's other tags name networks and addresses, which no alias can ask for.
_TAGS = ("remote_managed", "live_migratable")


class TopologyReported(Event):
    """The shim has read a host's record. The journal has it as a HostTopology."""

    host: Name
    at: Time
    instances: Many[Label] = Field(description="The servers on the host when it was read.")
    cell: Label | None = Field(None, description="The UUID of the host's cell in Nova.")
    numa_topology: dict[str, Any] | None = Field(None, description="Nova's NUMATopology object.")
    pci_pools: dict[str, Any] | None = Field(None, description="Nova's PciDevicePoolList object.")

    def value(self) -> model.ObjectApplied:
        parts = self.numa_topology, self.pci_pools, self.instances, self.at
        cell = f"uuid:{self.cell}" if self.cell else ""
        return model.ObjectApplied(read_topology(self.host, *parts, cell))


def read_topology(
    host: str, numa: Any, pools: Any, instances: list[str], at: float, nova_cell: str
) -> Topology:
    try:
        spec = {
            "cells": [_cell(one[NOVA_DATA]) for one in numa[NOVA_DATA]["cells"]] if numa else [],
            "pciPools": [_pool(one[NOVA_DATA]) for one in pools[NOVA_DATA]["objects"]]
            if pools
            else [],
        }
    except (KeyError, TypeError, AttributeError):
        raise InvalidInputError(f"the topology of {host} is not in Nova's form") from None
    fields = {"kind": Topology.kind, "metadata": {"name": host}, "spec": spec}
    status = {"observedAt": at, "instances": instances, "novaCell": nova_cell}
    return validated(HostTopology, fields | {"status": status}).value()


def _cell(cell: Json) -> Json:
    return {
        "id": cell["id"],
        "socket": cell.get("socket"),
        "sharedCpus": cell["cpuset"],
        "dedicatedCpus": cell.get("pcpuset", cell["cpuset"]),  # Nova 20 introduced pcpuset.
        "pinnedCpus": cell.get("pinned_cpus"),
        "siblings": cell.get("siblings"),
        "memoryMb": cell["memory"],
        "usage": {"cpus": cell.get("cpu_usage"), "memoryMb": cell.get("memory_usage")},
        "pages": [
            {"sizeKb": one["size_kb"], **{k: one.get(k) for k in ("total", "used", "reserved")}}
            for one in (pages[NOVA_DATA] for pages in cell.get("mempages") or ())
        ],
    }


def _pool(pool: Json) -> Json:
    tags = pool.get("tags") or {}
    return {
        "vendorId": pool["vendor_id"],
        "productId": pool["product_id"],
        "deviceType": tags.get("dev_type"),
        "numaCell": pool.get("numa_node"),
        "free": pool["count"],
        "tags": {key: tags[key] for key in _TAGS if key in tags},
    }
