"""Running VMs as commitments, quota, failover and capacity see them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from moorage.engine.objects.free import CapacityView, hidden_holds
from moorage.engine.objects.store import ObjectStore
from moorage.engine.resource_check import claim_for
from moorage.engine.state import State
from moorage.model.demand.profile import Profile
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.flavor_group import group_of
from moorage.model.ledger.claim import Claim
from moorage.model.ledger.vm import Vm
from moorage.model.request import Request, ServerGroup
from moorage.model.resources import NOTHING, Resources, whole_mib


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


def profile_of(objects: ObjectStore, vm: Vm, size: Resources | None = None) -> Profile:
    """What the VM would ask for again, at its own size or at this one."""
    size = size or vm.size or NOTHING
    profile = vm.profile or Profile(objects.flavors.get(vm.flavor) or Flavor(vm.flavor, 0, 0))
    if profile.flavor.vcpus and size in {profile.flavor.size, profile.demand.size}:
        return profile
    vcpus, memory_mb = max(math.ceil(size.cpu), 1), max(whole_mib(size.memory), 1)
    return replace(profile, flavor=replace(profile.flavor, vcpus=vcpus, memory_mb=memory_mb))


def stated_group(vm: Vm) -> ServerGroup | None:
    for stated in (vm.server, vm.profile):
        if stated and stated.group_policy:
            return ServerGroup(vm.group, stated.group_policy, limit=stated.group_limit)
    return None


def predicted_claim(state: State, vm: Vm, now: float) -> Claim | None:
    """For a VM that has gone to a host on which it holds nothing."""
    if not state.is_described(vm.host) or not (vm.profile or vm.flavor in state.flavors):
        return None
    view = CapacityView(hidden_holds=hidden_holds(state, now, vm.name))
    return claim_for(state, Request.of(vm.name, profile_of(state, vm)), vm.host, view, None)
