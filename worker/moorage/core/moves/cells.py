"""Which NUMA cells a VM has on its host. Nova's API does not say, so this is often unknown."""

from moorage.engine.state import State
from moorage.model.demand.guest import Guest
from moorage.model.inventory.topology import Cell
from moorage.model.ledger.claim import CellClaim, Claim
from moorage.model.request import Request

KIB_PER_MIB = 1_024
_SMALL_PAGE_KB = 4


def huge_memory_mb(guest: Guest | None) -> int:
    """The memory that it must have in huge pages."""
    size = guest.page_size if guest else ""
    is_huge = size > _SMALL_PAGE_KB if isinstance(size, int) else size == "large"
    return sum(cell.memory_mb for cell in guest.cells) if guest and is_huge else 0


def claim_on_source(state: State, request: Request) -> Claim | None:
    """What the VM has of its host's topology. None if we cannot tell.

    The cells' usage may leave only one choice. Otherwise go by what was predicted at its placement.
    """
    host, guest = state.hosts[request.source_host], request.demand.resources.guest
    topology, vm = state.topologies.get(host.name), state.vms.get(request.instance)
    included = (
        host.instances if topology is None or topology.instances is None else topology.instances
    )
    if topology is None or request.instance not in included:
        return Claim()
    recorded = vm.claim if vm else None
    if guest is None:
        return recorded or Claim()
    possible = [claim for cell in topology.cells if (claim := _as_if_on(cell, guest))]
    if len(set(guest.cells)) == 1 and len(possible) == len(guest.cells):
        return Claim((), tuple(possible), recorded.devices if recorded else ())
    return recorded


def _as_if_on(cell: Cell, guest: Guest) -> CellClaim | None:
    """None if the cell has too little in use to have one of the guest's cells."""
    (vcpus, pcpus, memory_mb), size = guest.cells[0], guest.page_size
    choices = {"large": cell.pages[1:], "any": cell.pages}
    sizes = choices.get(size) if isinstance(size, str) else [p for p in cell.pages if p[0] == size]
    used = [p.size_kb for p in sizes or () if p.used * p.size_kb >= memory_mb * KIB_PER_MIB]
    if (
        pcpus > len(cell.pinned_cpus)
        or memory_mb > cell.used_memory_mb
        or (sizes is not None and not used)
    ):
        return None
    # If it could have pages of two sizes, free the smaller, on which no huge-page VM can count.
    return CellClaim(cell.id, vcpus, pcpus, memory_mb, used[0] if used else 0)
