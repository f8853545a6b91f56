"""The shipped weighers."""

from moorage.engine.step import Weigher
from moorage.engine.weighers import commitments, failover, groups, packing, room, vmware

WEIGHERS: tuple[type[Weigher], ...] = (
    packing.Binpack,
    packing.PreferSmallerHosts,
    room.PreserveRoom,
    groups.SoftAffinity,
    failover.FailoverEvacuation,
    failover.FailoverConsolidation,
    commitments.CommittedResourceReservation,
    commitments.MigrationSlot,
    vmware.VmwareBinpack,
    vmware.AvoidLongTermContendedHosts,
    vmware.AvoidShortTermContendedHosts,
    vmware.AntiAffinityNoisyProjects,
)
