"""Takes a VM off its host on a copy of the state, as the inventory would after a migration."""

from dataclasses import replace

from moorage.core.moves.cells import KIB_PER_MIB, claim_on_source
from moorage.core.moves.occupants import counted_size
from moorage.engine.objects.free_resources import sharing_with
from moorage.model.inventory.host import Host
from moorage.model.inventory.topology import Cell, Pool, Topology
from moorage.model.ledger.claim import CellClaim, Claim
from moorage.model.request import Request
from moorage.reservations.transaction import Transaction

_REASON = "vacated"


def vacate(tx: Transaction, request: Request) -> None:
    """What we cannot tell to be this VM's stays in use, so that no plan relies on it."""
    state, instance = tx.state, request.instance
    host, vm = state.hosts[request.source_host], state.vms.get(instance)
    if instance in host.instances:
        allocation = host.allocation.beyond(counted_size(state, host, instance))
        _free_providers(tx, host, request)
        if (claim := claim_on_source(state, request)) and claim.of_topology():
            tx.put_unchecked(_without(state.topologies[host.name], claim), _REASON)
        rest = replace(host, allocation=allocation, instances=host.instances - {instance})
        tx.put_unchecked(rest, _REASON)
    elif vm and vm.host == host.name and vm.size_in_allocation:
        allocation = host.allocation.beyond(vm.size_in_allocation)
        tx.put_unchecked(replace(host, allocation=allocation), _REASON)
    for slot in list(state.index.slots_of_vm[instance].values()):
        assigned = {name: one for name, one in slot.assigned.items() if name != instance}
        tx.put_unchecked(replace(slot, assigned=assigned), _REASON)
    if vm:
        tx.delete(vm, _REASON)


def _free_providers(tx: Transaction, host: Host, request: Request) -> None:
    state = tx.state
    for resource, amount in request.demand.resources.totals.items():
        providers = state.tree_of(host.name) + sharing_with(state, host)
        users = [one for one in providers if one.usages.get(resource, 0) >= amount]
        # The record does not say which card the VM has, which only matters if the cards differ.
        if len({(one.traits, one.inventories.get(resource)) for one in users}) == 1:
            user = max(users, key=lambda one, name=resource: one.usages[name])  # type: ignore[misc]
            usages = {**user.usages, resource: user.usages[resource] - amount}
            tx.put_unchecked(replace(user, usages=usages), _REASON)


def _without(topology: Topology, claim: Claim) -> Topology:
    cells, devices = {one.cell: one for one in claim.cells}, dict(claim.devices)
    return replace(
        topology,
        cells=tuple(
            _freed(one, cells[one.id]) if one.id in cells else one for one in topology.cells
        ),
        pools=tuple(Pool(kind, free + devices.get(kind, 0)) for kind, free in topology.pools),
    )


def _freed(cell: Cell, claim: CellClaim) -> Cell:
    page_kb = claim.page_kb or (cell.pages[0].size_kb if cell.pages else 0)
    return cell._replace(
        pinned_cpus=cell.pinned_cpus[claim.pcpus :],
        used_cpus=max(cell.used_cpus - claim.vcpus, 0),
        used_memory_mb=max(cell.used_memory_mb - claim.memory_mb, 0),
        pages=tuple(
            one._replace(used=max(one.used - claim.memory_mb * KIB_PER_MIB // page_kb, 0))
            if one.size_kb == page_kb
            else one
            for one in cell.pages
        ),
    )
