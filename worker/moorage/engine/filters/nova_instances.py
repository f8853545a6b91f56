"""Nova's filters that go by the flavor's name and by the VMs that a host has."""

from typing import ClassVar

import numpy as np

from moorage.engine.arrays import Mask, Vector
from moorage.engine.context import SchedulingContext
from moorage.engine.filters.extra_specs import admitting, metadata_of
from moorage.engine.host_state import aggregate_minimum, figure
from moorage.engine.step import Defaults, NovaCheckedFilter, RefusalOrder
from moorage.model.demand.demand import Topic
from moorage.model.reason import Reason
from moorage.model.request import Intent

_FLAVORS = "instance_type"


class AggregateTypeAffinity(NovaCheckedFilter):
    name = "nova_aggregate_type_affinity"
    topic = "flavor aggregates"
    reads = ("flavor.name",)

    def keep(self, run: SchedulingContext) -> Mask:
        return admitting(run, _FLAVORS, run.request.flavor.name)

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        return [Reason("other_flavors", names=metadata_of(run, host, _FLAVORS))]

    def headline(self, run: SchedulingContext) -> str:
        return "Every suitable host is in an aggregate that is kept for other flavors."


class NumInstances(NovaCheckedFilter):
    """Both of Nova's filters. With both enabled, an aggregate can only lower the limit."""

    name = "nova_max_instances"
    topic = "number of VMs"
    refusal_order = RefusalOrder.ROOM
    defaults: ClassVar[Defaults] = {
        **NovaCheckedFilter.defaults,
        "limit": 50,
        "everywhere": True,
        "perAggregate": False,
    }
    figure, noun, option = "num_instances", "VMs", "max_instances_per_host"

    def keep(self, run: SchedulingContext) -> Mask | None:
        return None if run.request.intent == Intent.REBUILD else self.spare(run) > 0

    def spare(self, run: SchedulingContext) -> Vector:
        """How many more each candidate may take."""
        if run.request.options.assume_empty_hosts:
            return self._limits(run)
        return self._limits(run) - np.nan_to_num(figure(run, self.figure))

    def _limits(self, run: SchedulingContext) -> Vector:
        limit = self.params["limit"]
        if not self.params["perAggregate"]:
            return np.full(run.candidates.size, float(limit))
        limits = aggregate_minimum(run, self.option, limit, int)
        return np.minimum(limits, limit) if self.params["everywhere"] else limits

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        at = run.candidates.position[host]
        limit = int(self._limits(run)[at])
        count = limit - int(self.spare(run)[at])
        return [Reason("at_limit", count=count, noun=self.noun, limit=limit)]

    def headline(self, run: SchedulingContext) -> str:
        return f"Every suitable host is at its {self.option}."


class IoOps(NumInstances):
    name = "nova_max_io_ops"
    topic = "VMs on their way"
    defaults: ClassVar[Defaults] = {**NumInstances.defaults, "limit": 8}
    figure, noun, option = "num_io_ops", "VMs on their way", "max_io_ops_per_host"


class SameHost(NovaCheckedFilter):
    name = "nova_same_host"
    topic = "same_host"
    refusal_order = RefusalOrder.WHERE
    covers: ClassVar[frozenset[Topic]] = frozenset({Topic.SAME_HOST})

    def keep(self, run: SchedulingContext) -> Mask | None:
        vms = self._vms(run)
        return run.candidates.named({h for vm in vms for h in run.hosts_of(vm)}) if vms else None

    def _vms(self, run: SchedulingContext) -> tuple[str, ...]:
        return dict(run.request.hints).get(self.topic, ())

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        return [Reason("not_same_host", vms=self._vms(run))]

    def headline(self, run: SchedulingContext) -> str:
        return f"The hint {self.topic} leaves no suitable host."


class DifferentHost(SameHost):
    name = "nova_different_host"
    topic = "different_host"
    covers: ClassVar[frozenset[Topic]] = frozenset({Topic.DIFFERENT_HOST})

    def keep(self, run: SchedulingContext) -> Mask | None:
        occupied = super().keep(run)
        return None if occupied is None else ~occupied

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        here = [vm for vm in self._vms(run) if host in run.hosts_of(vm)]
        return [Reason("not_different_host", vms=here)]
