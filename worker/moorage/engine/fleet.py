"""The hosts as NumPy columns, brought up to date per changed host when next read.

Rows are in name order, so a stable sort breaks ties by name. One extra row at the end stands
for every host that the inventory does not know.
"""

import math
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from moorage.engine.arrays import Mask, Vector
from moorage.engine.facets import Facets, Tag
from moorage.engine.free import NOBODY, View, free, held
from moorage.engine.objects import Objects
from moorage.model.host import Host
from moorage.model.resources import Resources

UNKNOWN_ROW = -1
NO_ROOM = -(2**62)
_MOST_MASKS = 512
_MOST_COLUMNS = 16

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
Pair = tuple[float, float]


def whole(room: Resources | None) -> tuple[int, int]:
    """Rounded down. Demands are whole cores and bytes, so comparisons stay exact."""
    if room is None:
        return NO_ROOM, NO_ROOM
    return max(math.floor(room.cpu), NO_ROOM), max(math.floor(room.memory), NO_ROOM)


def remember(cache: dict[K, V], key: K, make: Callable[[], V], most: int) -> V:
    """Look up or make an entry, forgetting the least recently used beyond `most`."""
    value = cache.pop(key, None)
    if value is None:
        value = make()
        if len(cache) >= most:
            del cache[next(iter(cache))]
    cache[key] = value
    return value


class _Column:
    """A CPU and a memory figure per host, and the hosts whose figures are out of date."""

    def __init__(self, figure: Callable[[Host], Pair], unknown: float, dtype: type) -> None:
        self.figure = figure
        self.values: NDArray[Any] = np.full((2, 1), unknown, dtype=dtype)
        self.stale: set[str] = set()


class Fleet:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self.facets = Facets()
        self._names: NDArray[np.object_] = np.empty(0, dtype=object)
        self._rows: dict[str, int] = {}
        self._outgrown = False
        self._masks: dict[Tag, Mask] = {}
        self._columns: dict[Hashable, _Column] = {}

    def host_changed(self, name: str, before: Host | None, after: Host | None) -> None:
        for tag in self.facets.update(name, before, after):
            self._masks.pop(tag, None)
        self._outgrown |= before is None or after is None
        self.touch(name)

    def touch(self, name: str) -> None:
        if name in self._objects.hosts:
            for column in self._columns.values():
                column.stale.add(name)

    def layout(self) -> tuple[NDArray[np.object_], dict[str, int]]:
        """The host of each row, and the row of each host."""
        if self._outgrown:
            self._lay_out()
        return self._names, self._rows

    def tagged(self, tag: Tag) -> Mask:
        rows = self.layout()[1]

        def make() -> Mask:
            mask = np.zeros(len(rows) + 1, dtype=bool)
            mask[[rows[name] for name in self.facets.hosts(tag)]] = True
            mask.flags.writeable = False
            return mask

        return remember(self._masks, tag, make, _MOST_MASKS)

    def capacity(self) -> Vector:
        """NaN where a host does not report the resource."""

        def figure(host: Host) -> Pair:
            cpu, memory = (math.nan if part is None else float(part) for part in host.capacity)
            return cpu, memory

        return self._column("capacity", figure, math.nan, np.float64)

    def load(self) -> Vector:
        """What runs or is held."""
        return self._column("load", self.load_of, 0.0, np.float64)

    def load_of(self, host: Host, hidden_holds: frozenset[str] = frozenset()) -> Pair:
        load = self._objects.running(host).plus(held(self._objects, host.name, hidden_holds))
        return float(load.cpu), float(load.memory)

    def free(self, view: View = NOBODY) -> NDArray[np.int64]:
        """Takes what `shared_view` gives, or every request would get a column of its own."""
        return self._column(
            view, lambda host: whole(free(self._objects, host, view)), NO_ROOM, np.int64
        )

    def _column(
        self, key: Hashable, figure: Callable[[Host], Pair], unknown: float, dtype: type
    ) -> NDArray[Any]:
        rows = self.layout()[1]

        def make() -> _Column:
            column = _Column(figure, unknown, dtype)
            column.values = np.repeat(column.values, len(rows) + 1, axis=1)
            column.stale.update(rows)
            return column

        column = remember(self._columns, key, make, _MOST_COLUMNS)
        values, hosts = column.values, self._objects.hosts
        for name in column.stale:
            row = rows[name]
            values[0, row], values[1, row] = column.figure(hosts[name])
        column.stale.clear()
        return values

    def _lay_out(self) -> None:
        names = sorted(self._objects.hosts)
        old_rows = [self._rows.get(name, UNKNOWN_ROW) for name in names] + [UNKNOWN_ROW]
        self._names = np.array(names, dtype=object)
        self._rows = {name: row for row, name in enumerate(names)}
        self._masks.clear()
        for column in self._columns.values():
            column.values = np.ascontiguousarray(column.values[:, old_rows])
            column.stale.intersection_update(self._rows)
        self._outgrown = False
