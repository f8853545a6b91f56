"""Running VMs as commitments, quota, failover and capacity see them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from moorage.engine.objects.store import ObjectStore
from moorage.model.inventory.flavor_group import group_of
from moorage.model.ledger.vm import Vm
from moorage.model.resources import Resources


class Running(NamedTuple):
    """A VM of known size on a known host."""

    name: str
    host: str
    zone: str
    project: str
    flavor: str
    group: str  # Its flavor group; may be empty.
    size: Resources
    created: float


def as_running(objects: ObjectStore, vm: Vm | None) -> Running | None:
    if vm is None or (host := objects.hosts.get(vm.host)) is None:
        return None
    flavor = objects.flavors.get(vm.flavor)
    size = vm.size or (flavor.size if flavor else None)
    if size is None:
        return None
    group = group_of(flavor) if flavor else vm.flavor_group
    created = vm.created or vm.since or 0
    return Running(vm.name, vm.host, host.zone, vm.project, vm.flavor, group, size, created)


def running_vms(objects: ObjectStore, vms: Iterable[Vm]) -> Iterator[Running]:
    return filter(None, (as_running(objects, vm) for vm in vms))


def running_in(objects: ObjectStore, project: str) -> Iterator[Running]:
    """The project's VMs that have a grouped flavor."""
    return (vm for vm in running_vms(objects, objects.index.vms_of[project].values()) if vm.group)


def location(objects: ObjectStore, instance: str) -> str:
    """The host that a VM runs on, or nothing. The ledger's record is newer than the inventory."""
    vm = objects.vms.get(instance)
    if vm and vm.host:
        return vm.host
    return next(iter(objects.index.listed_on.get(instance, ())), "")
