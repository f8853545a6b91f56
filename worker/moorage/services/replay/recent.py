"""What the worker looks up in its journal, kept within bounds for a replay."""

from collections import OrderedDict

from moorage.model.policy import DAY

_MAX_NAMES = 500_000


class Recent:
    """When each name was last noted, for a day. Past a limit, the oldest go sooner."""

    def __init__(self, most: int = _MAX_NAMES) -> None:
        self._noted: OrderedDict[str, float] = OrderedDict()
        self._most = most

    def __len__(self) -> int:
        return len(self._noted)

    def note(self, name: str, at: float) -> None:
        noted = self._noted
        noted[name] = at
        noted.move_to_end(name)
        while len(noted) > self._most or at - next(iter(noted.values())) > DAY:
            noted.popitem(last=False)

    def when(self, name: str, now: float) -> float | None:
        at = self._noted.get(name)
        return at if at is not None and now - at <= DAY else None
