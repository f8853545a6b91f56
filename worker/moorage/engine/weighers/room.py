"""The weigher that packs VMs so as to keep room for the sizes that the cloud runs."""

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


class _Costs(NamedTuple):
    sizes: Vector
    prices: Vector  # Per size.
    lost: Vector  # For each size (rows), how many fewer VMs would fit on each host (columns).
    left: Vector  # Cores (row 0) and bytes (row 1) per host, after placing the VM.


# Cached for the life of the run, so that the explanation need not compute the costs again.
_COSTS: WeakKeyDictionary[SchedulingContext, _Costs] = WeakKeyDictionary()


class PreserveRoom(Weigher):
    """Prefers the host that loses the least room for further VMs of the current size mix.

    Best fit and balanced fit assume a fixed shape, so they give a memory-rich host's cores to VMs
    that could run anywhere. This weigher counts the VMs that a host could still take, which puts a
    price on that waste and adapts as the mix changes. It reads the mix from the state and keeps no
    history, so replicas and explanations get the same scores.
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
        if not all(run.request.demand.size):  # Its flavor overrides a figure with 0.
            return None
        _, prices, lost, left = _COSTS[run] = self._costs(run, survivors)
        # Prefer the fuller host in a tie. fmax skips the NaN of an unreported capacity.
        unused = left / np.fmax(run.capacity().take(survivors, axis=1), 1)
        cost = (prices * lost).sum(axis=0) + self.params["tightness"] / 2 * (unused[0] + unused[1])
        activations: Vector = 1 / (1 + cost)
        return activations

    def contrast(
        self, run: SchedulingContext, survivors: Positions, better: int, worse: int
    ) -> str:
        sizes, prices, lost, _ = _COSTS.get(run) or self._costs(run, survivors)
        extra = prices[:, 0] * (lost[:, worse] - lost[:, better])
        other = run.candidates.names[survivors[worse]]
        if extra.sum() <= _NEGLIGIBLE:
            return f"It would cost {other} no more room, but that host is emptier."
        costliest = extra.argmax()
        size = size_text(Resources(*map(int, sizes[:, costliest, 0].tolist())))
        here, there = (f"{round(lost.item(costliest, at), 2):g}" for at in (better, worse))
        return f"Counted in VMs of {size}, it would cost {other} room for {there}, not {here}."

    def _costs(self, run: SchedulingContext, survivors: Positions) -> _Costs:
        free = run.free(_CAPACITY.view(run)).take(survivors, axis=1)
        room = np.maximum(free, 0.0)
        left = np.maximum(room - np.array(run.request.demand.size, float)[:, np.newaxis], 0)
        sizes, prices = self._mix(run, *np.maximum(room.sum(axis=1), 1).tolist())
        return _Costs(sizes, prices, _vms_that_fit(room, sizes) - _vms_that_fit(left, sizes), left)

    def _mix(
        self, run: SchedulingContext, free_cpu: float, free_memory: float
    ) -> tuple[Vector, Vector]:
        """The most significant sizes, and the price of losing room for one VM of each.

        A VM's bulk is its share of the free CPU or of the free memory, whichever is larger. Prices
        are scaled so that the cost is 1 if every size loses exactly this VM's bulk.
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
        # Sort by every field. A float sum depends on its order, and that order must not depend on
        # the order of past changes.
        rows = sorted(rows, reverse=True)[: self.params["sizes"]]
        scale = math.fsum(row[0] for row in rows) * max(own[0] / free_cpu, own[1] / free_memory)
        table = np.array(rows, dtype=np.float64).T[:, :, np.newaxis]
        return table[2:], table[1] / scale


def _vms_that_fit(room: Vector, sizes: Vector) -> Vector:
    """How many VMs of each size (rows) each host (columns) could take.

    A fraction of a VM counts half. It is useless now, but may become a whole VM when others leave.
    """
    count = np.minimum(room[0] / sizes[0], room[1] / sizes[1])
    halved: Vector = (count + np.floor(count)) / 2
    return halved
