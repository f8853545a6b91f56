"""A decision's hosts. Thousands may be listed, and few are ever read as Python strings."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from moorage.engine.arrays import Positions

_BEST = 10


class RankedHosts(Sequence[str]):
    __slots__ = ("_best", "names", "positions")

    def __init__(self, names: NDArray[np.object_], positions: Positions) -> None:
        """`names` is never changed, so it can be shared with the ColumnTable."""
        self.names = names
        self.positions = positions
        self._best: list[str] = names[positions[:_BEST]].tolist()

    def __len__(self) -> int:
        return len(self.positions)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self._best[index] if 0 <= index < _BEST else self.names[self.positions[index]]
        if index.start is index.step is None and 0 < (index.stop or 0) <= _BEST:
            return self._best[index]
        return self.names[self.positions[index]].tolist()

    def __iter__(self) -> Iterator[str]:
        return iter(self[:])

    def index(self, value: Any, start: int = 0, stop: int = sys.maxsize) -> int:
        return self[:].index(value, start, stop)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RankedHosts | list) and self[:] == other[:]

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return repr(self[:])
