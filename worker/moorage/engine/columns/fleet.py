"""The hypervisors' columns. Each has cores in row 0 and bytes in row 1."""

import math

import numpy as np
from numpy.typing import NDArray

from moorage.engine.arrays import Mask, Vector
from moorage.engine.columns.facets import tags_of
from moorage.engine.columns.table import NO_ROOM, ColumnTable, Pair
from moorage.engine.objects.free import DEFAULT_VIEW, CapacityView, free, held
from moorage.engine.objects.store import ObjectStore
from moorage.model.inventory.host import Host
from moorage.model.resources import Resources

_ANY = NO_ROOM + 1  # A VM that asks for none of a resource fits wherever that is reported.


def whole(room: Resources | None) -> tuple[int, int]:
    """Rounded down. Demands are whole cores and bytes, so comparisons stay exact."""
    if room is None:
        return NO_ROOM, NO_ROOM
    return max(math.floor(room.cpu), NO_ROOM), max(math.floor(room.memory), NO_ROOM)


def fitting(room: NDArray[np.int64], size: Resources) -> Mask:
    """`fits` for a whole column of free capacity."""
    mask: Mask = (room[0] >= (size.cpu or _ANY)) & (room[1] >= (size.memory or _ANY))
    return mask


class Fleet(ColumnTable[Host]):
    def __init__(self, objects: ObjectStore) -> None:
        super().__init__(objects.hosts, tags_of)
        self._objects = objects

    def capacity(self) -> Vector:
        """NaN where a host does not report the resource."""
        return self.column("capacity", _capacity_of, math.nan, np.float64)

    def load(self) -> Vector:
        """What runs or is held."""
        return self.column("load", self._load_of, 0.0, np.float64)

    def running(self) -> Vector:
        return self.column("running", self._running_of, 0.0, np.float64)

    def refresh(self) -> None:
        """Bring the columns that nearly every request reads up to date."""
        self.capacity()
        self.load()
        self.free()

    def load_of(self, host: Host, hidden_holds: frozenset[str] = frozenset()) -> Pair:
        running, holds = self._objects.running(host), held(self._objects, host.name, hidden_holds)
        return float(running.cpu + holds.cpu), float(running.memory + holds.memory)

    def free(self, view: CapacityView = DEFAULT_VIEW) -> NDArray[np.int64]:
        """Pass a view from `shared_view`. Otherwise every request gets a column of its own."""
        return self.column(view, self._free_of, NO_ROOM, np.int64)

    def _running_of(self, host: Host, _: str) -> Pair:
        cpu, memory = self._objects.running(host)
        return float(cpu), float(memory)

    def _load_of(self, host: Host, _: str) -> Pair:
        return self.load_of(host)

    def _free_of(self, host: Host, view: CapacityView) -> Pair:
        return whole(free(self._objects, host, view))


def _capacity_of(host: Host, _: str) -> Pair:
    cpu, memory = (math.nan if part is None else float(part) for part in host.capacity)
    return cpu, memory
