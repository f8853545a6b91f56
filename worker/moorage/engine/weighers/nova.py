"""Nova's stock weighers. `moorage import-nova` puts them into a pipeline."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from moorage.engine.arrays import Positions, Vector
from moorage.engine.columns.facets import metadata_facet
from moorage.engine.context import SchedulingContext
from moorage.engine.host_state import aggregate_minimum, figure
from moorage.engine.step import LinearWeigher

_MAX_DEVICES = 99


class NovaWeigher(LinearWeigher):
    """Scales a figure to between 0 and 1 over the hosts that are left, as Nova does."""

    nova_class: ClassVar[str]
    option: ClassVar[str]  # Its multiplier's name, in nova.conf and in an aggregate's metadata.
    nova_default: ClassVar[float] = 1.0
    from_zero: ClassVar[bool] = False  # Otherwise the scale starts at the lowest figure.

    @abstractmethod
    def figures(self, run: SchedulingContext) -> Vector | None:
        """One for each candidate. Higher is better."""

    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector | None:
        figures = self.figures(run)
        if figures is None:
            return None
        values = np.nan_to_num(figures[survivors])
        values = np.maximum(values, 0) if self.from_zero else values
        # Nova never sees the hosts that it did not offer.
        seen = values[run.offered[survivors]] if run.request.limited else values
        least, most = 0 if self.from_zero else seen.min(initial=np.inf), seen.max(initial=-np.inf)
        return (values - least) / (most - least) if most > least else None

    def multipliers(
        self, run: SchedulingContext, survivors: Positions, own: float
    ) -> Vector | float:
        if not run.world.fleet.facets.values(metadata_facet(self.option)):
            return own
        return aggregate_minimum(run, self.option, own)[survivors]


class _OfFigure(NovaWeigher):
    figure: ClassVar[str]

    def figures(self, run: SchedulingContext) -> Vector:
        return figure(run, self.figure)


class Ram(_OfFigure):
    name, topic, figure, from_zero = "nova_ram", "free memory", "free_ram_mb", True
    nova_class, option = "ram.RAMWeigher", "ram_weight_multiplier"


class Cpu(_OfFigure):
    name, topic, figure, from_zero = "nova_cpu", "free vCPUs", "free_vcpus", True
    nova_class, option = "cpu.CPUWeigher", "cpu_weight_multiplier"


class Disk(_OfFigure):
    name, topic, figure, from_zero = "nova_disk", "free disk", "free_disk_mb", True
    nova_class, option = "disk.DiskWeigher", "disk_weight_multiplier"


class IoOps(_OfFigure):
    name, topic, figure, from_zero = "nova_io_ops", "VMs on their way", "num_io_ops", True
    nova_class, option, nova_default = "io_ops.IoOpsWeigher", "io_ops_weight_multiplier", -1.0


class NumInstances(_OfFigure):
    name, topic, figure = "nova_num_instances", "number of VMs", "num_instances"
    nova_class, option = "num_instances.NumInstancesWeigher", "num_instances_weight_multiplier"
    nova_default = 0.0


class HypervisorVersion(_OfFigure):
    name, topic, figure = "nova_hypervisor_version", "hypervisor version", "hypervisor_version"
    nova_class = "hypervisor_version.HypervisorVersionWeigher"
    option = "hypervisor_version_weight_multiplier"


class Pci(NovaWeigher):
    """Prefers hosts with few free devices, whether or not the VM wants one."""

    name, topic = "nova_pci", "free PCI devices"
    nova_class, option = "pci.PCIWeigher", "pci_weight_multiplier"

    def figures(self, run: SchedulingContext) -> Vector | None:
        if not run.world.topologies:
            return None
        return -np.minimum(figure(run, "free_devices"), _MAX_DEVICES)


class SoftAffinity(NovaWeigher):
    name, topic = "nova_soft_affinity", "soft affinity"
    nova_class = "affinity.ServerGroupSoftAffinityWeigher"
    option = "soft_affinity_weight_multiplier"
    policy, sign = "soft-affinity", 1

    def figures(self, run: SchedulingContext) -> Vector | None:
        if run.request.policy != self.policy:
            return None
        return self.sign * run.candidates.spread(run.member_counts)


class SoftAntiAffinity(SoftAffinity):
    name, topic = "nova_soft_anti_affinity", "soft anti-affinity"
    nova_class = "affinity.ServerGroupSoftAntiAffinityWeigher"
    option = "soft_anti_affinity_weight_multiplier"
    policy, sign = "soft-anti-affinity", -1


NOVA_WEIGHERS: tuple[type[NovaWeigher], ...] = (
    Ram,
    Cpu,
    Disk,
    IoOps,
    NumInstances,
    HypervisorVersion,
    Pci,
    SoftAffinity,
    SoftAntiAffinity,
)
