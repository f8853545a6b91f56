"""A private copy of the replica, for long work in a thread. Only what changed is copied."""

import asyncio
import weakref
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from moorage.engine.state import State
from moorage.model.objects import Change, SourceStatus
from moorage.services.replica.replica import Replica

T = TypeVar("T")
Objects = Mapping[str, Mapping[str, Any]]


class WorkingCopy:
    def __init__(self, replica: Replica) -> None:
        self._replica = weakref.proxy(replica)
        self._state = State(replica.state.scope, replica.registry)
        self._turn = asyncio.Lock()
        self._loads = 0
        # For each kind, how often objects of it were seen to change.
        self.revisions: dict[str, int] = dict.fromkeys(self._state.by_kind, 0)

    async def use(self, work: Callable[[State], T]) -> T:
        """Run `work` in a thread, on the committed state. It must leave the state as it was."""
        # A thread cannot be cancelled, so the lock must stay held even if the caller is.
        return await asyncio.shield(self._use(work))

    async def _use(self, work: Callable[[State], T]) -> T:
        async with self._turn:
            async with self._replica.current() as state:
                if not self._loads:
                    self._state, self._loads = state.copy(), self._replica.loads
                    self.revisions = {kind: int(bool(some)) for kind, some in state.by_kind.items()}
                seq, sources = state.seq, dict(state.sources)
                same = (self._replica.loads, seq) == (self._loads, self._state.seq)
                self._loads = self._replica.loads
                kinds = {} if same else state.by_kind
                objects = {kind: dict(by_name) for kind, by_name in kinds.items()}
            return await asyncio.to_thread(lambda: work(self._updated(seq, sources, objects)))

    def _updated(self, seq: int, sources: dict[str, SourceStatus], objects: Objects) -> State:
        state = self._state
        for kind, new in objects.items():
            old = state.by_kind[kind]
            changes = [Change(old[name], None) for name in old.keys() - new.keys()]
            changes += (
                Change(old.get(name), obj) for name, obj in new.items() if old.get(name) is not obj
            )
            for change in changes:
                state.apply(change)
            self.revisions[kind] += bool(changes)
        state.seq, state.sources = seq, sources
        return state


_COPIES: weakref.WeakKeyDictionary[Replica, WorkingCopy] = weakref.WeakKeyDictionary()


def copy_of(replica: Replica) -> WorkingCopy:
    """One copy serves the whole process."""
    if replica not in _COPIES:
        _COPIES[replica] = WorkingCopy(replica)
    return _COPIES[replica]
