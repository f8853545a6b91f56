"""The controllers for commitments, usage and oversubscribed hosts."""

from collections.abc import Iterator, Sequence

from prometheus_client import Gauge

from moorage.engine.state import State
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.host import Host
from moorage.model.ledger.commitment import Commitment, Quota
from moorage.model.ledger.reservation import Reservation
from moorage.model.ledger.vm import Vm
from moorage.model.proposals import EvictSlot, Proposal, Review
from moorage.model.resources import NOTHING
from moorage.model.text import shortfall_text
from moorage.reservations.commitments.acceptance import needs_settling
from moorage.reservations.commitments.eviction import excess, is_stray, victim
from moorage.reservations.commitments.occupancy import follow_vm
from moorage.reservations.transaction import Transaction
from moorage.reservations.usage import miscounted, projects_billed
from moorage.services.controllers.base import Controller
from moorage.services.runtime.logs import log
from moorage.services.runtime.metrics import Metrics
from moorage.settings.controllers import ControllerSettings

_MINUTE = 60
_NAMES_PER_EVENT = 100


def _parts(names: Sequence[str]) -> Iterator[tuple[str, ...]]:
    return (
        tuple(names[at : at + _NAMES_PER_EVENT]) for at in range(0, len(names), _NAMES_PER_EVENT)
    )


class CommitmentController(Controller):
    """Retries and repairs commitments, and removes orphaned slots and absent VMs."""

    name = "commitments"

    def __init__(self) -> None:
        super().__init__((Commitment.kind, Reservation.kind, Host.kind, Flavor.kind), 2, 15)
        self._orphaned_at: dict[str, float] = {}
        self._strays_tried_at = 0.0

    def has_work(self, state: State) -> bool:
        return bool(state.commitments or state.index.slots_of_commitment.buckets)

    def propose(self, state: State, now: float) -> list[Proposal]:
        uuids = [one.uuid for one in state.commitments.values() if needs_settling(state, one, now)]
        # An import creates slots before their commitment, so an orphan is kept for a minute.
        orphans = state.index.slots_of_commitment.buckets.keys() - {""}
        orphans -= state.index.commitments_by_uuid.buckets.keys()
        self._orphaned_at = {uuid: self._orphaned_at.get(uuid, now) for uuid in orphans}
        uuids += (uuid for uuid, since in self._orphaned_at.items() if now - since >= _MINUTE)
        proposals: list[Proposal] = [Review(instances=part) for part in _parts(_astray(state, now))]
        proposals += (Review(commitments=(uuid,)) for uuid in sorted(uuids))
        strays = sorted(n for n, s in state.index.slots_of_commitment[""].items() if is_stray(s))
        if strays and now - self._strays_tried_at >= _MINUTE:
            self._strays_tried_at = now
            proposals += (Review(slots=part) for part in _parts(strays))
        return proposals


def _astray(state: State, now: float) -> list[str]:
    """The VMs whose slots are out of date."""
    found, trial = [], Transaction(state, now)
    for instance in sorted(state.index.slots_of_vm.buckets):
        try:
            follow_vm(trial, instance)
            if trial.changes:
                found.append(instance)
        finally:
            trial.roll_back()
    return found


class UsageController(Controller):
    """Recounts billing assignments and quota usage."""

    name = "usage"

    def __init__(self) -> None:
        super().__init__((Vm.kind, Host.kind, Flavor.kind, Commitment.kind, Quota.kind), 5, 300)

    def has_work(self, state: State) -> bool:
        return bool(state.commitments or state.quotas)

    def propose(self, state: State, now: float) -> list[Proposal]:
        projects = [one for one in projects_billed(state) if one and miscounted(state, one, now)]
        return [Review(projects=part) for part in _parts(projects)]


class OversubscriptionController(Controller):
    name = "oversubscription"

    def __init__(self, settings: ControllerSettings, metrics: Metrics) -> None:
        self._grace = settings.oversubscription_grace_period
        interval = min(_MINUTE, self._grace / 3)
        super().__init__((), interval, interval)
        self._evicts = settings.slot_eviction
        # The grace period restarts when the slot to evict changes, as it does after an eviction.
        self._since: dict[tuple[str, str], float] = {}
        self._gauge: Gauge = metrics.gauge(
            "committed_resource_host_oversubscribed",
            "Cores or bytes that are promised beyond a host's capacity.",
            *("host", "az", "resource"),
        )

    def has_work(self, state: State) -> bool:
        index = state.index
        return bool(self._since or index.slots_of_commitment.buckets or index.failover_counts)

    def propose(self, state: State, now: float) -> list[Proposal]:
        over = {name: excess(state, host) for name, host in sorted(state.hosts.items())}
        earlier, self._since = self._since, {}
        proposals: list[Proposal] = []
        self._gauge.clear()
        for name in (name for name, amount in over.items() if amount != NOTHING):
            host = state.hosts[name]
            for resource, amount in over[name]._asdict().items():
                if amount:
                    self._gauge.labels(name, host.zone, resource).set(float(amount))
            slot = victim(state, host)
            key = (name, slot.name if slot else "")
            if key not in earlier:
                log.warning("host oversubscribed", host=name, by=shortfall_text(over[name]))
            self._since[key] = earlier.get(key, now)
            if slot and self._evicts and now - self._since[key] >= self._grace:
                proposals.append(EvictSlot(slot.name, name))
        return proposals
