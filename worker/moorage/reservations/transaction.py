"""The changes of one step. Each takes effect at once, so later rules see it, and can be undone."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType

from moorage.engine.state import State
from moorage.model.ledger.reservation import Reservation
from moorage.model.objects import AnyChange, Change, Object, SourceChange
from moorage.reservations.overbooking import MakeView, check_room

NO_DELETIONS: Mapping[str, float] = MappingProxyType({})


class Transaction:
    def __init__(
        self, state: State, now: float, deleted: Mapping[str, float] = NO_DELETIONS
    ) -> None:
        self.state = state
        self.now = now
        self.deleted = deleted  # When the VMs that this step is about were deleted, if they were.
        self.changes: list[AnyChange] = []
        self.resynced: list[str] = []  # The VMs that were compared with the inventory.

    def put(self, obj: Object, reason: str, view: MakeView | None = None) -> None:
        """Store the object. Raises OverbookingError if it takes room that `view` does not have."""
        if isinstance(obj, Reservation):
            check_room(self.state, obj, self.now, view)
        self.put_unchecked(obj, reason)

    def put_unchecked(self, obj: Object, reason: str) -> None:
        """Only for facts that a source or an operator reports, and for `exempt` decisions."""
        before = self.state.get(obj.kind, obj.name)
        if before != obj:
            self._apply(Change(before, obj, reason))

    def delete(self, obj: Object, reason: str) -> None:
        if before := self.state.get(obj.kind, obj.name):
            self._apply(Change(before, None, reason))

    def change_source(self, change: SourceChange) -> None:
        self._apply(change)

    def roll_back(self, mark: int = 0) -> None:
        """Undo all but the first `mark` changes."""
        self.state.undo(self.changes[mark:])
        del self.changes[mark:]

    def redo(self, changes: Iterable[AnyChange]) -> None:
        """Make changes again that were rolled back."""
        for change in changes:
            self._apply(change)

    def _apply(self, change: AnyChange) -> None:
        self.state.apply(change)
        self.changes.append(change)
