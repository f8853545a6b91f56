"""The shipped weighers."""

from moorage.engine.step import Weigher
from moorage.engine.weighers import (
    commitments,
    failover,
    groups,
    nodes,
    packing,
    room,
    strain,
    vmware,
)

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
    strain.AvoidLongTermContendedHosts,
    strain.AvoidShortTermContendedHosts,
    vmware.AntiAffinityNoisyProjects,
    strain.NetappCpuUsageBalancing,
    nodes.NodeBinpack,
)
