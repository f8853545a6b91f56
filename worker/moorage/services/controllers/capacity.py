"""Keeping the FlavorGroupCapacity records current, and their metrics."""

from collections.abc import Callable, Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from moorage.engine.state import State
from moorage.model.ledger.capacity import FlavorCapacity, GroupCapacity
from moorage.model.ledger.commitment import Quota
from moorage.model.objects import KINDS
from moorage.model.proposals import Proposal, ReportCapacity
from moorage.model.resources import GIB, Amount
from moorage.reservations.capacity.records import group_records
from moorage.services.controllers.base import Controller
from moorage.services.runtime.logs import log
from moorage.settings.controllers import ControllerSettings

_PREFIX = "moorage_committed_resource_"
_INTERVALS_UNTIL_STALE = 3


class CapacityController(Controller):
    name = "capacity"

    def __init__(self, settings: ControllerSettings) -> None:
        super().__init__(
            [kind for kind in KINDS if kind not in {GroupCapacity.kind, Quota.kind}],
            settings.capacity_min_reconcile_interval,
            settings.capacity_reconcile_interval,
        )

    def has_work(self, state: State) -> bool:
        return bool(state.capacities or (state.index.flavors_in_group.buckets and state.hosts))

    def propose(self, state: State, now: float) -> list[Proposal]:
        records = group_records(state, now, _INTERVALS_UNTIL_STALE * self.most)
        failed = {one.zone: one.condition for one in records if not one.ready(now)}
        for zone, condition in failed.items():
            log.warning("capacity unready", zone=zone, error=condition and condition.message)
            self.pause = self.least
        return [ReportCapacity(now, tuple(records))]


_PER_FLAVOR: dict[str, tuple[str, Callable[[FlavorCapacity], int]]] = {
    "capacity_vm_slots_empty_datacenter": ("VMs that fit on empty hosts.", lambda f: f.total_slots),
    "capacity_hosts_empty_datacenter": ("Hosts that fit one when empty.", lambda f: f.total_hosts),
    "capacity_vm_slots_placeable": ("VMs that fit now.", lambda f: f.placeable),
    "capacity_hosts_placeable": ("Hosts that fit one now.", lambda f: f.placeable_hosts),
}
Figures = dict[str, tuple[str, Callable[[GroupCapacity], Amount | float]]]
_PER_SMALLEST_FLAVOR: Figures = {
    "free_capacity_gib": ("Free memory; groups overlap.", lambda r: r.free.memory / GIB),
    "exclusively_free_capacity_gib": ("The group's share.", lambda r: r.exclusive.memory / GIB),
    "exclusively_free_slots": ("The group's share, in slots.", lambda r: r.exclusive_slots),
    "running_instances": ("The group's running VMs.", lambda r: r.running_instances),
}
_PER_GROUP: Figures = {
    "committed_gib": ("Committed memory.", lambda r: r.committed_bytes / GIB),
    "committed_reservations": ("Committed memory, in slots.", lambda r: r.committed_slots),
}


class CapacityCollector(Collector):
    """Reads the replica's memory, so a scrape never waits for a server."""

    def __init__(self, state: Callable[[], State], now: Callable[[], float]) -> None:
        self._state = state
        self._now = now

    def collect(self) -> Iterator[Metric]:
        records, labels = list(self._state().capacities.values()), ["flavor_group", "az"]
        for suffix, (text, count) in _PER_FLAVOR.items():
            gauge = GaugeMetricFamily(_PREFIX + suffix, text, labels=[*labels, "flavor_name"])
            for one in records:
                for figures in one.flavors:
                    gauge.add_metric([one.group, one.zone, figures.flavor], count(figures))
            yield gauge
        for suffix, (text, figure) in _PER_SMALLEST_FLAVOR.items():
            gauge = GaugeMetricFamily(_PREFIX + suffix, text, labels=[*labels, "flavor_name"])
            for one in records:
                gauge.add_metric([one.group, one.zone, one.smallest_flavor], float(figure(one)))
            yield gauge
        ready: Figures = {"capacity_ready": ("1 while current.", lambda r: r.ready(self._now()))}
        for suffix, (text, figure) in (_PER_GROUP | ready).items():
            gauge = GaugeMetricFamily(_PREFIX + suffix, text, labels=labels)
            for one in records:
                gauge.add_metric([one.group, one.zone], float(figure(one)))
            yield gauge
