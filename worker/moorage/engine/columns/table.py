"""Hosts, nodes or pools as NumPy columns. A changed member is recalculated at the next read.

Rows are in name order, so a stable sort breaks ties by name. One extra row at the end stands
for every name that the inventory does not know.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from collections.abc import Set as AbstractSet
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from moorage.engine.arrays import Mask
from moorage.engine.columns.facets import Facets, Tag
from moorage.engine.objects.copying import copied
from moorage.model.inventory.host_names import HostNames

UNKNOWN_ROW = -1
NO_ROOM = -(2**62)
_MAX_MASKS = 512
_MAX_COLUMNS = 64

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
M = TypeVar("M")
Pair = tuple[float, float]


def keep(cache: dict[K, V], key: K, value: V, most: int) -> V:
    """Add an entry, forgetting the oldest beyond `most`."""
    if len(cache) >= most:
        del cache[next(iter(cache))]
    cache[key] = value
    return value


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


class _Column:
    def __init__(self, values: NDArray[Any], stale: set[str]) -> None:
        self.values = values  # Two figures per member.
        self.read_only = _read_only(values)  # For steps, which must not write to the cache.
        self.stale = stale  # The members whose figures are out of date.


class ColumnTable(Generic[M]):
    def __init__(self, members: Mapping[str, M], tags_of: Callable[[M], Iterable[Tag]]) -> None:
        self.members = members
        self.facets = Facets()
        self.revision = 0  # Rises with every change to a member or to what it carries.
        # A cache for results that depend only on names and tags. It is emptied when those change.
        self.by_tags: dict[Hashable, Any] = {}
        self.on_touch: Callable[[str], None] | None = None  # For a cache that is no column.
        self._tags_of = tags_of
        self._names: NDArray[np.object_] = np.empty(0, dtype=object)
        self._rows: dict[str, int] = {}
        self._outgrown = False
        self._masks: dict[Tag, Mask] = {}
        self._no_member: Mask = _read_only(np.zeros(1, dtype=bool))
        self._columns: dict[Hashable, _Column] = {}
        self._host_names: HostNames | None = None

    def changed(self, name: str, before: M | None, after: M | None) -> None:
        old, new = (set(self._tags_of(one)) if one else set() for one in (before, after))
        if before is None or after is None:
            self._outgrown, self._host_names = True, None
        self.retag(name, old, new)

    @property
    def names(self) -> HostNames:
        self._host_names = self._host_names or HostNames(self.members)
        return self._host_names

    def copy_tags(self, other: Self) -> None:
        """For a new table whose members are copies of the other's."""
        self.facets, self._outgrown = copied(other.facets), True

    def retag(self, name: str, old: AbstractSet[Tag], new: AbstractSet[Tag]) -> None:
        self.facets.update(name, old, new)
        for tag in old ^ new:
            self._masks.pop(tag, None)
        if old != new or self._outgrown:
            self.by_tags.clear()
        self.touch(name)

    def touch(self, name: str) -> None:
        self.revision += 1
        if self.on_touch:
            self.on_touch(name)
        if name in self.members:
            for column in self._columns.values():
                column.stale.add(name)

    def layout(self) -> tuple[NDArray[np.object_], dict[str, int]]:
        """The name of each row, and the row of each name."""
        if self._outgrown:
            self._lay_out()
        return self._names, self._rows

    def tagged(self, tag: Tag) -> Mask:
        """Read-only, with the extra row."""
        rows = self.layout()[1]
        mask = self._masks.get(tag)
        if mask is None:
            names = self.facets.hosts(tag)
            if not names:  # Not cached by tag, as a misspelt one must not evict a useful mask.
                return self._no_member
            mask = np.zeros(len(rows) + 1, dtype=bool)
            mask[[rows[name] for name in names]] = True
            mask = keep(self._masks, tag, _read_only(mask), _MAX_MASKS)
        return mask

    def column(
        self, key: K, figure: Callable[[M, K], Pair], unknown: float, dtype: type
    ) -> NDArray[Any]:
        """`figure` is given a member and the key."""
        rows = self.layout()[1]
        column = self._columns.pop(key, None)  # And put back as the most recently used.
        if column is None:
            column = _Column(np.full((2, len(rows) + 1), unknown, dtype=dtype), set(rows))
        keep(self._columns, key, column, _MAX_COLUMNS)
        values, members = column.values, self.members
        for name in column.stale:
            row = rows[name]
            values[0, row], values[1, row] = figure(members[name], key)
        column.stale.clear()
        return column.read_only

    def _lay_out(self) -> None:
        names = sorted(self.members)
        old_rows = [self._rows.get(name, UNKNOWN_ROW) for name in names] + [UNKNOWN_ROW]
        self._names = np.array(names, dtype=object)
        self._rows = {name: row for row, name in enumerate(names)}
        self._masks.clear()
        self._no_member = _read_only(np.zeros(len(names) + 1, dtype=bool))
        for key, column in self._columns.items():
            values = np.ascontiguousarray(column.values[:, old_rows])
            self._columns[key] = _Column(values, column.stale.intersection(self._rows))
        self._outgrown = False
