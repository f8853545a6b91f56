"""The built-in weighers."""

from moorage.engine.step import Weigher
from moorage.engine.weighers import (
    commitments,
    contention,
    failover,
    failures,
    groups,
    nodes,
    nova,
    packing,
    room,
    vmware,
)

WEIGHERS: tuple[type[Weigher], ...] = (
    packing.Binpack,
    packing.LeastAllocated,
    packing.PreferSmallerHosts,
    room.PreserveRoom,
    groups.SoftAffinity,
    failures.AvoidFailingHosts,
    failover.FailoverEvacuation,
    failover.FailoverConsolidation,
    commitments.CommittedResourceReservation,
    commitments.MigrationSlot,
    vmware.VmwareBinpack,
    contention.AvoidLongTermContendedHosts,
    contention.AvoidShortTermContendedHosts,
    vmware.AntiAffinityNoisyProjects,
    contention.NetappCpuUsageBalancing,
    nodes.NodeBinpack,
    *nova.NOVA_WEIGHERS,
)
