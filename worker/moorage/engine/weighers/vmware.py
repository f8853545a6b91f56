"""Weighers for VMware hosts, which have telemetry but no Hypervisor objects."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from moorage.engine.arrays import Positions, Vector
from moorage.engine.context import SchedulingContext
from moorage.engine.knowledge import Record, table
from moorage.engine.objects.free import held
from moorage.engine.step import Defaults, Weigher
from moorage.engine.weighers.arithmetic import Scale, resource_weights, utilisation, weighted_mean
from moorage.model.resources import MIB

# For CPU and for memory: the telemetry fields of the usage and the total, and their unit.
_UTILISATION_FIELDS = (
    ("vcpusUsed", "totalVCPUsAllocatable", 1),
    ("ramUsedMB", "totalRAMAllocatableMB", MIB),
)
Figures = dict[str, float]


class VmwareBinpack(Weigher):
    name = "vmware_binpack"
    defaults: ClassVar[Defaults] = {"resourceWeights": {}}

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__(params)
        self._weights = resource_weights(params, allow_zero=False)

    @staticmethod
    def _read(records: Iterator[Record]) -> list[tuple[Figures, Figures]]:
        latest = {record.text("computeHost"): record for record in records}

        def figures(field: str, unit: int) -> Figures:
            return {host: int(record.number(field)) * unit for host, record in latest.items()}

        return [
            (figures(used, unit), figures(total, unit)) for used, total, unit in _UTILISATION_FIELDS
        ]

    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector | None:
        figures = table(run.world, run.now, "host-utilization", self.name, self._read)
        spread, size = run.candidates.spread, run.request.demand.size
        reserved = run.world.index.reservations_on.buckets.keys() & run.candidates.position.keys()
        holds = {host: held(run.world, host, run.hidden_holds) for host in reserved}
        terms = []
        for row, weight in self._weights.items():
            used, total = figures[row]
            on_hold = spread({host: float(amount[row]) for host, amount in holds.items()})
            load = spread(used) + on_hold + float(size[row])
            terms.append(utilisation(weight, load[survivors], spread(total)[survivors]))
        return weighted_mean(terms)


class AntiAffinityNoisyProjects(Weigher):
    name = "vmware_anti_affinity_noisy_projects"
    defaults: ClassVar[Defaults] = Scale.defaults("avgCPUUsage")

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__(params)
        self._scale = Scale.of(params, "avgCPUUsage")

    @staticmethod
    def _read(records: Iterator[Record]) -> dict[str, Figures]:
        by_project: dict[str, Figures] = {}
        for record in records:
            hosts = by_project.setdefault(record.text("Project"), {})
            hosts[record.text("ComputeHost")] = record.number("AvgCPUOfProject")
        return by_project

    def _demands(self, run: SchedulingContext) -> Figures:
        by_project = table(run.world, run.now, "vmware-project-noisiness", self.name, self._read)
        return by_project.get(run.request.project, {})

    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector:
        scaled = {host: self._scale(demand) for host, demand in self._demands(run).items()}
        return run.candidates.spread(scaled)[survivors]

    def contrast(
        self, run: SchedulingContext, survivors: Positions, better: int, worse: int
    ) -> str:
        host = run.candidates.names[survivors[worse]]
        demand = self._demands(run).get(host)
        if demand is None:
            return ""
        return f"{host} runs VMs of this project, whose mean CPU demand is {demand:.3g}%."
