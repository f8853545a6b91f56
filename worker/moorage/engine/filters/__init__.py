"""The shipped filters."""

from moorage.engine.filters import (
    capacity,
    groups,
    hardware,
    health,
    location,
    nodes,
    quota,
    selection,
    tenancy,
)
from moorage.engine.step import Filter

FILTERS: tuple[type[Filter], ...] = (
    health.StatusConditions,
    location.CorrectZone,
    location.HostInstructions,
    location.ExcludeHosts,
    location.RequestedDestination,
    hardware.ImageProperties,
    hardware.Capabilities,
    hardware.HasRequestedTraits,
    hardware.HasAccelerators,
    hardware.LiveMigratable,
    tenancy.ExternalCustomer,
    tenancy.AllowedProjects,
    tenancy.AggregateMetadata,
    groups.Affinity,
    groups.AntiAffinity,
    capacity.HasEnoughCapacity,
    quota.QuotaEnforcement,
)
CLUSTER_FILTERS: tuple[type[Filter], ...] = (
    selection.Noop,
    selection.Taints,
    selection.NodeAffinity,
    selection.PoolSelector,
    selection.MachineClass,
    nodes.NodeAvailable,
    nodes.NodeCapacity,
    nodes.PodAntiAffinity,
)
