"""The hosts that one run considers: the whole fleet, or those that the request lists."""

from collections.abc import Collection, Iterable, Mapping
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moorage.engine.arrays import Mask, Positions, Vector
from moorage.engine.columns.facets import Tag
from moorage.engine.columns.table import UNKNOWN_ROW, ColumnTable


class Candidates:
    """Masks and vectors have one position per candidate, in name order."""

    def __init__(self, table: ColumnTable[Any], weights: Mapping[str, float] | None = None) -> None:
        """Every member of the table is a candidate, unless `weights` names the candidates."""
        self.table = table
        self.names, self.position = table.layout()
        self._rows: Positions | slice = slice(None, UNKNOWN_ROW)
        self.weights: Vector | None = None  # None when all are zero.
        if weights is not None:
            names = sorted(weights)
            self._rows = _positions(self.position, names)
            self.names = np.array(names, dtype=object)
            self.position = dict(zip(names, range(len(names)), strict=True))
            self.weights = np.fromiter(map(weights.__getitem__, names), np.float64, len(names))
        self.size = len(self.names)

    def select(self, column: NDArray[Any]) -> NDArray[Any]:
        """The candidates' part of a column. It may be a read-only view of the cache."""
        return column[..., self._rows]

    def rows(self, mask: Mask) -> Positions:
        """Where these candidates are in the table's columns."""
        return np.flatnonzero(mask) if isinstance(self._rows, slice) else self._rows[mask]

    def none(self) -> Mask:
        return np.zeros(self.size, dtype=bool)

    def all(self) -> Mask:
        return ~self.none()

    def known(self) -> Mask:
        """Those that are in the inventory."""
        return self.all() if isinstance(self._rows, slice) else self._rows != UNKNOWN_ROW

    def tagged(self, tag: Tag) -> Mask:
        return self.table.tagged(tag)[self._rows]

    def having_any(self, facet: str, values: Iterable[str]) -> Mask:
        mask = self.none()
        for value in values:
            if self.table.facets.hosts((facet, value)):
                mask |= self.tagged((facet, value))
        return mask

    def positions(self, names: Collection[str]) -> Positions:
        """A name that is no candidate gets the position -1."""
        return _positions(self.position, names)

    def named(self, names: Collection[str]) -> Mask:
        mask = np.zeros(self.size + 1, dtype=bool)
        mask[_positions(self.position, names)] = True
        return mask[:-1]

    def spread(self, values: Mapping[str, float]) -> Vector:
        """A figure per host as a vector; zero for hosts without one."""
        vector = np.zeros(self.size + 1)
        vector[_positions(self.position, values)] = list(values.values())
        return vector[:-1]

    def names_of(self, selection: Mask | Positions) -> list[str]:
        names: list[str] = self.names[selection].tolist()
        return names


def _positions(position: Mapping[str, int], names: Collection[str]) -> Positions:
    """Unknown names get the last position, which callers leave unused."""
    return np.fromiter(map(position.get, names, repeat(UNKNOWN_ROW)), np.intp, len(names))
