"""A bounded in-memory substitute for the journal look-ups that a worker makes."""

from collections import OrderedDict
from typing import Generic, TypeVar

from moorage.model.policy import DAY

_MAX_NAMES = 500_000
V = TypeVar("V")


class Recent(Generic[V]):
    """Remembers a value for each name, for a day. Over the limit, it drops the oldest."""

    def __init__(self, max_names: int = _MAX_NAMES) -> None:
        self._noted: OrderedDict[str, tuple[float, V]] = OrderedDict()
        self._max_names = max_names

    def __len__(self) -> int:
        return len(self._noted)

    def note(self, name: str, at: float, value: V) -> None:
        noted = self._noted
        noted[name] = at, value
        noted.move_to_end(name)
        while len(noted) > self._max_names or at - next(iter(noted.values()))[0] > DAY:
            noted.popitem(last=False)

    def get(self, name: str, now: float) -> V | None:
        found = self._noted.get(name)
        return found[1] if found and now - found[0] <= DAY else None
