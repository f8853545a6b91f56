"""Counts how many VMs of one flavor fit in one zone."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moorage.engine.arrays import Positions
from moorage.engine.objects.free import CapacityView
from moorage.engine.placement.evaluation import Evaluation
from moorage.engine.state import State
from moorage.model.inventory.flavor import Flavor
from moorage.model.ledger.capacity import FlavorCapacity
from moorage.model.ledger.reservation import FAILOVER, HOLD, SLOT
from moorage.model.request import Intent, Options, Request
from moorage.model.text import count_text, cpu_text, memory_text
from moorage.reservations.trials import trial, why_no_host

PROBE_PROJECT = "cortex-capacity-probe"


class Offer(NamedTuple):
    """The hosts that a probe returned, as rows of the fleet, and the free capacity of each."""

    evaluation: Evaluation
    rows: Positions
    room: NDArray[np.int64]  # Cores (row 0) and bytes (row 1).
    slots: NDArray[np.int64]


class Prober:
    """Runs capacity probes. An instance is valid only until the state changes."""

    def __init__(self, state: State, now: float) -> None:
        self._state = state
        self._now = now
        types = {HOLD, SLOT, FAILOVER} | {one.type for one in state.reservations.values()}
        self._empty = Options(
            read_only=True, assume_empty_hosts=True, ignored_reservation_types=tuple(sorted(types))
        )

    def total(self, flavor: Flavor, zone: str) -> Offer:
        return self._probe(flavor, zone, self._state.policy.capacity_total_pipeline, self._empty)

    def placeable(self, flavor: Flavor, zone: str) -> Offer:
        pipeline = self._state.policy.capacity_placeable_pipeline
        return self._probe(flavor, zone, pipeline, Options(read_only=True))

    def figures(self, flavor: Flavor, zone: str) -> FlavorCapacity:
        total, placeable = self.total(flavor, zone), self.placeable(flavor, zone)
        return FlavorCapacity(
            flavor.name,
            int(total.slots.sum()),
            int(np.count_nonzero(total.slots)),
            int(placeable.slots.sum()),
            int(np.count_nonzero(placeable.slots)),
            *_limiting_resource(flavor, total, placeable),
        )

    def _probe(self, flavor: Flavor, zone: str, pipeline: str, options: Options) -> Offer:
        request = Request(
            "capacity-probe",
            flavor,
            PROBE_PROJECT,
            zone,
            Intent.CAPACITY_PROBE,
            pipeline=pipeline,
            options=options,
        )
        evaluation = trial(self._state, request, self._now, weigh=False)
        run, rows = evaluation.run, evaluation.survivors
        # Filter by zone here too. A pipeline without the zone filter would otherwise count a host
        # in every zone.
        zones = [zone] if zone else self._state.fleet.facets.values("zone")
        rows = rows[run.candidates.having_any("zone", zones)[rows] == bool(zone)]
        room = _room(evaluation, options)[:, rows]
        return Offer(evaluation, rows, room, _fits(flavor, room).min(axis=0))


def _room(evaluation: Evaluation, options: Options) -> NDArray[np.int64]:
    run, ignored = evaluation.run, frozenset(options.ignored_reservation_types)
    view = CapacityView(options.assume_empty_hosts, ignored, hidden_holds=run.hidden_holds)
    return np.maximum(run.free(view), 0)


def _fits(flavor: Flavor, room: NDArray[np.int64]) -> NDArray[np.int64]:
    return room // np.array([[flavor.size.cpu], [flavor.size.memory]], dtype=np.int64)


def _limiting_resource(flavor: Flavor, total: Offer, placeable: Offer) -> tuple[str, str]:
    """The resource that runs out first on most hosts that could take the flavor when empty."""
    rows = np.union1d(total.rows, placeable.rows)
    if not len(rows):
        if len(total.evaluation.survivors):
            return "filter_correct_az", "No suitable host is in this zone."
        return why_no_host(total.evaluation)
    room = _room(placeable.evaluation, Options())[:, rows]
    by_cores, by_memory = fits = _fits(flavor, room)
    cores, memory = int((by_cores < by_memory).sum()), int((by_memory < by_cores).sum())
    hosts = count_text(len(rows), "suitable host")
    if cores == memory == 0:
        return "both", f"Memory and vCPUs run out together on {hosts}."
    if cores == memory:
        return "both", f"Of {hosts}, memory runs out first on {memory:,} and vCPUs on {cores:,}."
    slots = fits.min(axis=0)
    if memory > cores:
        spare = sum((room[0] - slots * int(flavor.size.cpu))[by_memory < by_cores].tolist())
        text = f"Memory runs out first on {memory:,} of {hosts}, with {cpu_text(spare)} to spare."
        return "memory", text
    spare = sum((room[1] - slots * int(flavor.size.memory))[by_cores < by_memory].tolist())
    left = memory_text(spare, up=False)
    return "cores", f"vCPUs run out first on {cores:,} of {hosts}, with {left} to spare."
