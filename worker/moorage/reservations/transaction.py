"""Changes that take effect at once, so that later rules see them, and can be undone."""

from moorage.engine.state import State
from moorage.model.objects import AnyChange, Change, Object


class Transaction:
    def __init__(self, state: State, now: float) -> None:
        self.state = state
        self.now = now
        self.changes: list[AnyChange] = []

    def put(self, obj: Object, reason: str) -> None:
        before = self.state.get(obj.kind, obj.name)
        if before != obj:
            self.apply(Change(before, obj, reason))

    def delete(self, obj: Object, reason: str) -> None:
        if before := self.state.get(obj.kind, obj.name):
            self.apply(Change(before, None, reason))

    def apply(self, change: AnyChange) -> None:
        self.state.apply(change)
        self.changes.append(change)

    def roll_back(self) -> None:
        self.state.undo(self.changes)
        self.changes.clear()
