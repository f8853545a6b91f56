"""What a controller is, and when it runs."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence

from moorage.engine.state import State
from moorage.model.events import ObjectApplied
from moorage.model.proposals import Proposal

Proposed = Proposal | ObjectApplied


class Controller(ABC):
    """Runs when objects of the `watched` kinds change.

    Two runs are at least `least` seconds apart, and at most `most` seconds.
    """

    name: str

    def __init__(self, watched: Collection[str], least: float, most: float) -> None:
        self._watched = watched
        self.least = least
        self.most = most
        self._ran_at = float("-inf")
        self._seen: list[int] = []
        self.pause = most  # The longest wait for the next run. `propose` may shorten it.

    def may_run(self, now: float) -> bool:
        return now - self._ran_at >= self.least

    def must_run(self, now: float) -> bool:
        return now - self._ran_at >= self.pause

    def turn(self, state: State, revisions: Mapping[str, int], now: float) -> Sequence[Proposed]:
        seen = [revisions[kind] for kind in self._watched]
        if not (self.must_run(now) or (self.may_run(now) and seen != self._seen)):
            return []
        self._ran_at, self._seen, self.pause = now, seen, self.most
        return self.propose(state, now)

    def start_over(self) -> None:
        """Run again at once, because the last proposals may not have reached the leader."""
        self._ran_at = float("-inf")

    @abstractmethod
    def has_work(self, state: State) -> bool:
        """A quick look at the live replica. While nobody has work, the state is not copied."""

    @abstractmethod
    def propose(self, state: State, now: float) -> Sequence[Proposed]:
        """Runs in a thread, on a copy of the state."""
