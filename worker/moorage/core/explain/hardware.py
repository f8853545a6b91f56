"""A host's providers, NUMA cells and PCI pools as its page shows them."""

from typing import NamedTuple

from moorage.engine.objects.free import DEFAULT_VIEW
from moorage.engine.objects.free_resources import all_free, all_there_is, sharing_with
from moorage.engine.objects.store import ObjectStore
from moorage.engine.resources.cells import CellRoom
from moorage.engine.resources.wording import page_text
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import Inventory, Provider
from moorage.model.inventory.topology import DeviceKind, Topology


class ClassRow(NamedTuple):
    resource: str
    inventory: Inventory
    used: int  # By the inventory's own figures.
    free: int  # After holds, reservations and VMs that have just landed.


class CellRow(NamedTuple):
    free: CellRoom
    dedicated_cpus: int
    pages: list[tuple[str, int, int]]  # The size in words, how many are free, and how many exist.


class Hardware(NamedTuple):
    providers: list[tuple[Provider, list[ClassRow]]]
    topology: Topology | None
    cells: list[CellRow]
    devices: list[tuple[DeviceKind, int, int]]  # Free by the inventory, and after holds.
    # Servers that have left since the topology was read, so it may show less room than there is.
    departed: int


def hardware_of(objects: ObjectStore, host: Host) -> Hardware:
    free, topology = all_free(objects, host, DEFAULT_VIEW), objects.topologies.get(host.name)
    providers = [
        (
            one,
            [
                ClassRow(name, inventory, one.usages.get(name, 0), free.room[one.name, name])
                for name, inventory in one.inventories.items()
            ],
        )
        for one in objects.tree_of(host.name) + sharing_with(objects, host)
    ]
    cells = [
        CellRow(
            cell,
            sum(whole.cores),
            [(page_text(kb), total - used, total) for kb, total, used in cell.pages if total],
        )
        for cell, whole in zip(free.cells, all_there_is(objects, host).cells, strict=True)
    ]
    pools = zip(topology.pools if topology else (), free.pools, strict=True)
    devices = [(stated.kind, stated.free, left.free) for stated, left in pools]
    departed = len((topology.instances or frozenset()) - host.instances) if topology else 0
    return Hardware(providers, topology, cells, devices, departed)
