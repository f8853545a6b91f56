"""A bounded in-memory substitute for the journal look-ups that a worker makes."""

from collections import OrderedDict

from moorage.model.policy import DAY

_MAX_NAMES = 500_000


class Recent:
    """Remembers for a day when each name was last noted. Over the limit, it drops the oldest."""

    def __init__(self, max_names: int = _MAX_NAMES) -> None:
        self._noted: OrderedDict[str, float] = OrderedDict()
        self._max_names = max_names

    def __len__(self) -> int:
        return len(self._noted)

    def note(self, name: str, at: float) -> None:
        noted = self._noted
        noted[name] = at
        noted.move_to_end(name)
        while len(noted) > self._max_names or at - next(iter(noted.values())) > DAY:
            noted.popitem(last=False)

    def when(self, name: str, now: float) -> float | None:
        at = self._noted.get(name)
        return at if at is not None and now - at <= DAY else None
