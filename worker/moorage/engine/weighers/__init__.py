"""The shipped weighers."""

from moorage.engine.step import Weigher
from moorage.engine.weighers import commitments, failover, groups, packing, vmware

WEIGHERS: tuple[type[Weigher], ...] = (
    packing.Binpack,
    packing.PreferSmallerHosts,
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
