"""Packing by what a host could still take of the sizes that the cloud runs."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from moorage.engine.arrays import Positions, Vector
from moorage.engine.context import SchedulingContext
from moorage.engine.filters.capacity import HasEnoughCapacity
from moorage.engine.step import Defaults, Weigher
from moorage.model.errors import InvalidInputError
from moorage.model.resources import Resources
from moorage.model.text import size_text

_CAPACITY = HasEnoughCapacity(HasEnoughCapacity.defaults)
_MAX_SIZES = 256
_NEGLIGIBLE = 1e-9


class _Workings(NamedTuple):
    sizes: Vector
    prices: Vector  # Per size.
    lost: Vector  # How many VMs of each size (rows) each host (columns) could no longer take.
    left: Vector  # Cores (row 0) and bytes (row 1) per host, after placing the VM.


# Kept for as long as its run lives, which spares the explanation a second pass.
_WORKINGS: WeakKeyDictionary[SchedulingContext, _Workings] = WeakKeyDictionary()


class PreserveRoom(Weigher):
    """Prefers the host where the VM costs the least room for further VMs like today's.

    Fitting by a fixed shape, as best fit and balanced fit do, gives a memory-rich host's cores
    to VMs that could run anywhere. Counting the VMs that a host could still take prices that,
    and follows the mix as it changes. The mix is read from the state and not remembered, so
    replicas and explanations reach the same scores.
    """

    name = "kvm_preserve_room"
    defaults: ClassVar[Defaults] = {"sizes": 16, "tightness": 0.1}

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__(params)
        if not 1 <= params["sizes"] <= _MAX_SIZES:
            raise InvalidInputError(f"must be from 1 to {_MAX_SIZES}", "sizes")
        if params["tightness"] < 0:
            raise InvalidInputError("must be at least 0", "tightness")

    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector | None:
        _, prices, lost, left = _WORKINGS[run] = self._work_out(run, survivors)
        # Among equals, fill the fuller host. fmax skips the NaN of an unreported capacity.
        unused = left / np.fmax(run.capacity().take(survivors, axis=1), 1)
        cost = (prices * lost).sum(axis=0) + self.params["tightness"] / 2 * (unused[0] + unused[1])
        activations: Vector = 1 / (1 + cost)
        return activations

    def contrast(
        self, run: SchedulingContext, survivors: Positions, better: int, worse: int
    ) -> str:
        sizes, prices, lost, _ = _WORKINGS.get(run) or self._work_out(run, survivors)
        extra = prices[:, 0] * (lost[:, worse] - lost[:, better])
        other = run.candidates.names[survivors[worse]]
        if extra.sum() <= _NEGLIGIBLE:
            return f"It would cost {other} no more room, but that host is emptier."
        dearest = extra.argmax()
        size = size_text(Resources(*map(int, sizes[:, dearest, 0].tolist())))
        here, there = (f"{round(lost.item(dearest, at), 2):g}" for at in (better, worse))
        return f"Counted in VMs of {size}, it would cost {other} room for {there}, not {here}."

    def _work_out(self, run: SchedulingContext, survivors: Positions) -> _Workings:
        free = run.free(_CAPACITY.view(run)).take(survivors, axis=1)
        room = np.maximum(free, 0.0)
        left = np.maximum(room - np.array(run.request.demand.size, float)[:, np.newaxis], 0)
        sizes, prices = self._mix(run, *np.maximum(room.sum(axis=1), 1).tolist())
        return _Workings(sizes, prices, _takes(room, sizes) - _takes(left, sizes), left)

    def _mix(
        self, run: SchedulingContext, free_cpu: float, free_memory: float
    ) -> tuple[Vector, Vector]:
        """The sizes that weigh most, and the price of losing room for one VM of each.

        A VM's bulk is its share of the free CPU or of the free memory, whichever is larger.
        Prices are scaled so that losing just the VM's own bulk of every size costs 1.
        """
        counts = dict(run.world.index.sizes)
        for name in run.hidden_holds:
            counts[run.world.reservations[name].size] -= 1
        own = run.request.demand.size
        counts[own] = counts.get(own, 0) + 1
        rows = []
        for (cpu, memory), count in counts.items():
            if count and cpu > 0 and memory > 0:
                bulk = max(cpu / free_cpu, memory / free_memory)
                rows.append((count * bulk, count * bulk * bulk, cpu, memory))
        # Sorted in full, since the order of a sum must not depend on the order of past changes.
        rows = sorted(rows, reverse=True)[: self.params["sizes"]]
        scale = math.fsum(row[0] for row in rows) * max(own[0] / free_cpu, own[1] / free_memory)
        table = np.array(rows, dtype=np.float64).T[:, :, np.newaxis]
        return table[2:], table[1] / scale


def _takes(room: Vector, sizes: Vector) -> Vector:
    """How many VMs of each size (rows) each host (columns) could take.

    A part of a VM counts half: it is of no use now, but departures may make it whole.
    """
    count = np.minimum(room[0] / sizes[0], room[1] / sizes[1])
    halved: Vector = (count + np.floor(count)) / 2
    return halved
