"""Weighers that avoid hosts with CPU contention, by the mean and the peak from telemetry."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from moorage.engine.arrays import Positions, Vector
from moorage.engine.context import SchedulingContext
from moorage.engine.knowledge import Record, table
from moorage.engine.step import Defaults, Weigher
from moorage.engine.weighers.arithmetic import Scale
from moorage.model.domain import MANILA


class _Reading(NamedTuple):
    mean: float
    peak: float
    activation: float


class _AvoidContention(Weigher):
    knowledge: ClassVar[str]
    fields: ClassVar[tuple[str, str, str]]  # A record's fields for the host, the mean and the peak.
    families: ClassVar[tuple[str, str]]  # The parameter prefixes for the mean and the peak.

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__(params)
        self._scales = tuple(Scale.of(params, family) for family in self.families)

    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector:
        readings = self._readings(run, run.candidates.names_of(survivors))
        return np.array([one.activation if one else 0.0 for one in readings])

    def contrast(
        self, run: SchedulingContext, survivors: Positions, better: int, worse: int
    ) -> str:
        return " ".join(self._describe(run, survivors, index) for index in (worse, better))

    def remark(self, run: SchedulingContext, survivors: Positions, activations: Vector) -> str:
        worst = int(activations.argmin())
        return (
            self._describe(run, survivors, worst) if activations[worst] < activations.max() else ""
        )

    def _describe(self, run: SchedulingContext, survivors: Positions, index: int) -> str:
        host = run.candidates.names[survivors[index]]
        (reading,) = self._readings(run, [host])
        if reading is None:
            return f"{host} has no record of {self.topic}."
        return f"{host} has {reading.mean:.3g}% {self.topic}, peaking at {reading.peak:.3g}%."

    def _readings(self, run: SchedulingContext, hosts: list[str]) -> list[_Reading | None]:
        """Look up each host. A record named `#pool` matches every `host@backend#pool`."""
        known = table(run.world, run.now, self.knowledge, (self.name, self._scales), self._read)
        return [known.get(host) or known.get(host[max(host.rfind("#"), 0) :]) for host in hosts]

    def _read(self, records: Iterator[Record]) -> dict[str, _Reading]:
        (host, *figures), (scale_mean, scale_peak) = self.fields, self._scales
        readings = {}
        for record in records:
            mean, peak = map(record.number, figures)
            readings[record.text(host)] = _Reading(mean, peak, scale_mean(mean) + scale_peak(peak))
        return readings


class _AvoidContendedHosts(_AvoidContention):
    fields = ("ComputeHost", "AvgCPUContention", "MaxCPUContention")
    families = ("avgCPUContention", "maxCPUContention")
    defaults: ClassVar[Defaults] = Scale.defaults(families[0]) | Scale.defaults(families[1])


class AvoidLongTermContendedHosts(_AvoidContendedHosts):
    name = "vmware_avoid_long_term_contended_hosts"
    topic = "long-term CPU contention"
    knowledge = "vmware-long-term-contended-hosts"


class AvoidShortTermContendedHosts(_AvoidContendedHosts):
    name = "vmware_avoid_short_term_contended_hosts"
    topic = "short-term CPU contention"
    knowledge = "vmware-short-term-contended-hosts"


class NetappCpuUsageBalancing(_AvoidContention):
    name = "netapp_cpu_usage_balancing"
    domains = (MANILA.name,)
    topic = "CPU usage"
    knowledge = "netapp-storage-pool-cpu-usage-manila"
    fields = ("StoragePoolName", "AvgCPUUsagePct", "MaxCPUUsagePct")
    families = ("avgCPUUsage", "maxCPUUsage")
    defaults: ClassVar[Defaults] = Scale.defaults(families[0]) | Scale.defaults(families[1])
