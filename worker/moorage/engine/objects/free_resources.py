"""The rule of `free`, applied to each provider, NUMA cell and PCI pool of a host.

    free = the inventory's room - the VMs that it does not count yet - the reservations' blocks

`free` decides how much of a reservation's size blocks. The rest of its claim follows from that.
"""

from collections.abc import Callable, Iterable, Iterator

from moorage.engine.objects.free import CapacityView, blocks, evacuations_into, exists, may_use
from moorage.engine.objects.store import ObjectStore
from moorage.engine.resources.host import HostResources
from moorage.engine.resources.rules import ResourceRules
from moorage.model.demand.demand import ResourceRequest, demand_of
from moorage.model.demand.profile import Profile
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import CPU_CLASSES, MEMORY_MB, PCPU, VCPU, Provider
from moorage.model.ledger.claim import ANY_PROVIDER, Allocation, Claim
from moorage.model.ledger.reservation import Failover, Hold, Reservation, Slot
from moorage.model.ledger.vm import Vm
from moorage.model.reason import Reason
from moorage.model.resources import NOTHING, Resources, whole_mib

_ZONE = "availability_zone"
# Chooses the reservations and the VMs that count. By default all do.
Counts = Callable[[Reservation | Vm], bool]


def all_there_is(objects: ObjectStore, host: Host) -> HostResources:
    """The host's resources if nothing ran or were reserved, with its sharing providers."""
    providers = objects.tree_of(host.name) + sharing_with(objects, host)
    return HostResources.of(providers, objects.topology_of(host.name), host.traits, empty=True)


def free_resources(
    objects: ObjectStore, host: Host, view: CapacityView, counts: Counts | None = None
) -> HostResources:
    """Without sharing providers. This reads the objects and trusts no cache."""
    topology = objects.topology_of(host.name)
    free = HostResources.of(objects.tree_of(host.name), topology, host.traits, empty=view.empty)
    if not view.empty:
        _take_vms(objects, host, free, counts)
    included = (topology and topology.instances) or ()
    for reservation, block in sorted(blocks(objects, host.name, view), key=lambda b: b[0].name):
        if counts and not counts(reservation):
            continue
        if isinstance(reservation, Failover) and may_use(reservation, view):
            continue
        claim = _claim_of(objects, host, reservation, free)
        if isinstance(reservation, Failover):
            claim = _less(claim, evacuations_into(objects, reservation, host.name, view))
        elif isinstance(reservation, Hold) and reservation.instance in included:
            is_new_here = host.name not in reservation.previous_hosts
            claim = Claim(claim.allocations) if is_new_here else claim
        free.take(_sized(claim, reservation.size, block, free))
    return free


def free_on_shared(
    objects: ObjectStore, provider: Provider, view: CapacityView, counts: Counts | None = None
) -> HostResources:
    free = HostResources.of([provider], empty=view.empty)
    for one in objects.index.claims_on[provider.name].values():
        if one.claim is None or (counts and not counts(one)):
            continue
        if isinstance(one, Vm):
            if not view.empty and not objects.is_listed(one.name, one.host):
                free.take(one.claim)
        elif exists(one, view) and not may_use(one, view):
            free.take(one.claim)
    return free


def sharing_with(objects: ObjectStore, host: Host, zone: str = "") -> list[Provider]:
    """The sharing providers that a VM on this host may use. Nova wants them in the VM's zone."""
    sharing = objects.index.providers_of[""]
    if not sharing or not (tree := objects.tree_of(host.name)):
        return []
    own = {one.uuid for one in host.aggregates}.union(*(one.aggregates for one in tree))
    of_zone = {a.uuid for a in host.aggregates if zone and a.metadata.get(_ZONE) == zone}
    return [
        provider
        for _, provider in sorted(sharing.items())
        if provider.aggregates & own and (not of_zone or provider.aggregates & of_zone)
    ]


def all_free(
    objects: ObjectStore,
    host: Host,
    view: CapacityView,
    zone: str = "",
    counts: Counts | None = None,
) -> HostResources:
    """`free_resources`, with the sharing providers."""
    free, sharing = free_resources(objects, host, view, counts), sharing_with(objects, host, zone)
    shared = [free_on_shared(objects, one, view, counts) for one in sharing]
    return free.joined(shared) if shared else free


def needs_of(objects: ObjectStore, profile: Profile | None, flavor: str) -> ResourceRequest | None:
    if profile:
        return profile.demand.resources
    known = objects.flavors.get(flavor)
    return demand_of(known).resources if known else None


def likely_claim(
    objects: ObjectStore,
    host: Host,
    wanted: ResourceRequest | None,
    free: HostResources,
    rules: ResourceRules | None = None,
) -> Claim:
    """For a VM that is on the host as a matter of fact, whether or not we see room for it."""
    if wanted is None:
        return Claim()
    rules = rules or objects.resource_rules
    if isinstance(claim := free.assign(wanted, rules), Claim):
        return claim
    empty = all_there_is(objects, host)
    allocated = (one.allocate(wanted) for one in (free, empty))
    arranged = (one.arrange(wanted, rules) for one in (free, empty))
    return next((one for one in arranged if isinstance(one, Claim)), Claim())._replace(
        allocations=next((one for one in allocated if not isinstance(one, Reason)), ())
    )


def _take_vms(objects: ObjectStore, host: Host, free: HostResources, counts: Counts | None) -> None:
    vms, listed = objects.index.vms_on[host.name], host.instances
    topology = objects.topologies.get(host.name)
    included = listed if topology is None or topology.instances is None else topology.instances
    counted = listed if included is listed else listed & included
    for name in sorted((vms.keys() - counted).union(objects.index.resized_on[host.name])):
        vm = vms[name]
        if counts and not counts(vm):
            continue
        charge = vm.charge(host.name, listed=name in listed)
        claim = _vm_claim(objects, host, vm, free)
        if charge != NOTHING or name not in listed:
            free.take(_sized(Claim(claim.allocations), vm.size or NOTHING, charge, free))
        if name not in included:
            free.take(claim._replace(allocations=()))


def _vm_claim(objects: ObjectStore, host: Host, vm: Vm, free: HostResources) -> Claim:
    if vm.host != host.name:
        return (vm.source and vm.source.claim) or Claim()
    return vm.claim or likely_claim(objects, host, needs_of(objects, vm.profile, vm.flavor), free)


def _claim_of(
    objects: ObjectStore, host: Host, reservation: Reservation, free: HostResources
) -> Claim:
    if reservation.claim:
        return reservation.claim
    if isinstance(reservation, Hold):
        wanted = needs_of(objects, reservation.profile, reservation.flavor)
        return likely_claim(objects, host, wanted, free)
    if isinstance(reservation, Slot):
        # A commitment is only for CPU and memory, but it must keep the right kind of CPU.
        wanted = needs_of(objects, None, reservation.flavor)
        if wanted and wanted.totals[PCPU]:
            return Claim((Allocation(ANY_PROVIDER, PCPU, int(reservation.size.cpu)),))
    return Claim()


def _less(claim: Claim, holds: Iterable[Hold]) -> Claim:
    """A failover reservation's claim, without what the VMs that evacuate into it hold."""
    for hold in holds:
        if hold.claim:
            held = {one.resource: one.amount for one in hold.claim.allocations}
            left = (
                one._replace(amount=max(one.amount - held.get(one.resource, 0), 0))
                if one.resource not in CPU_CLASSES
                else one
                for one in claim.allocations
            )
            claim = Claim(tuple(left))
    return claim


def _sized(claim: Claim, size: Resources, block: Resources, free: HostResources) -> Claim:
    """The claim, with as much CPU and memory as `block` has, and not as much as `size`."""
    if block == size and any(one.resource == MEMORY_MB for one in claim.allocations):
        return claim
    return claim._replace(allocations=tuple(_resized(claim, size, block, free)))


def _resized(
    claim: Claim, size: Resources, block: Resources, free: HostResources
) -> Iterator[Allocation]:
    cpus = [one for one in claim.allocations if one.resource in CPU_CLASSES]
    yield from (one for one in claim.allocations if one.resource not in {*CPU_CLASSES, MEMORY_MB})
    yield Allocation(ANY_PROVIDER, MEMORY_MB, whole_mib(block.memory))
    if not cpus:
        has_shared = any(resource == VCPU for _, resource in free.room)
        yield Allocation(ANY_PROVIDER, VCPU if has_shared else PCPU, -int(-block.cpu // 1))
    for one in cpus if block.cpu else ():
        yield one._replace(amount=-int(-one.amount * block.cpu // (size.cpu or block.cpu)))
