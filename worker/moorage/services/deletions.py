"""Which VMs were deleted. Only the journal knows, and a host may list such a VM for a while."""

from collections.abc import Collection

from moorage.core.differences import slices
from moorage.services.process import Process


async def deleted_among(process: Process, instances: Collection[str]) -> dict[str, float]:
    """When each was deleted. One that has a record or a hold again is back."""
    async with process.replica.current() as state:
        unrecorded = [
            name
            for name in instances
            if not (state.index.holds_of[name] or (name in state.vms and state.vms[name].host))
        ]
    deleted: dict[str, float] = {}
    for some in slices(unrecorded):
        deleted |= (await process.store.journal.look_up((), some)).tombstones
    return deleted


async def deleted_but_listed(process: Process) -> dict[str, float]:
    async with process.replica.current() as state:
        unrecorded = state.index.listed_on.keys() - state.vms.keys()
    return await deleted_among(process, unrecorded)
