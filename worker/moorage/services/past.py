"""The state as it was at any retained entry, from a checkpoint and the journal."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar

from moorage.engine.pipeline import Registry
from moorage.engine.state import State
from moorage.model.errors import InvalidInputError
from moorage.model.objects import Change
from moorage.services.replica import Replica
from moorage.store.journal import PrunedError
from moorage.store.store import Store
from moorage.wire.checkpoint import Snapshot, decode_checkpoint
from moorage.wire.journal import Record, apply_record

T = TypeVar("T")
_PAGE = 2_000
_WORTH_ADVANCING = 20_000


async def state_at(store: Store, seq: int, registry: Registry) -> State:
    """A state of the caller's own, with every entry up to and including `seq` applied.

    Raises PrunedError if that moment is no longer kept. The work is done in threads.
    """
    await store.prepare()
    data = await store.journal.newest_checkpoint(seq)
    if data is None:
        return await advance(store, State(store.scope, registry), seq)
    return await advance(store, await asyncio.to_thread(decode_checkpoint, data, registry), seq)


async def advance(store: Store, state: State, seq: int) -> State:
    """Bring a state forward to `seq`, in place."""
    while state.seq < seq:
        most = min(_PAGE, seq - state.seq)
        records = await store.journal.read(state.seq, most, answers=False)
        if not records:
            raise InvalidInputError(f"the journal ends at entry {state.seq}, before {seq}")
        await asyncio.to_thread(_apply, state, records)
    return state


def _apply(state: State, records: Sequence[Record]) -> None:
    for record in records:
        if record.seq != state.seq + 1:
            raise PrunedError(state.seq + 1)
        apply_record(state, record)


class Moments:
    """Private states to think about in a thread, so that the lock holder never waits.

    The last past and the last present are kept, as the next question is usually about the same.
    """

    def __init__(self, store: Store, replica: Replica) -> None:
        self._store = store
        self._replica = replica
        self._past: State | None = None
        self._present: State | None = None
        # One question at a time, which also bounds the memory and CPU that questions take.
        self._turn = asyncio.Lock()

    async def then(self, seq: int, think: Callable[[State], T]) -> T:
        """`think` must leave the state as it found it."""
        async with self._turn:
            state, self._past = self._past, None
            if state is not None and 0 <= seq - state.seq <= _WORTH_ADVANCING:
                try:
                    await advance(self._store, state, seq)
                except PrunedError:
                    state = None
            if state is None or state.seq != seq:
                del state
                state = await state_at(self._store, seq, self._replica.registry)
            result = await asyncio.to_thread(think, state)
            self._past = state
            return result

    async def now(self, think: Callable[[State], T]) -> T:
        async with self._turn:
            async with self._replica.current() as shared:
                snapshot = Snapshot.of(shared)
            state = self._present or State(snapshot.scope, self._replica.registry)
            self._present = None
            result = await asyncio.to_thread(lambda: think(_made_like(state, snapshot)))
            self._present = state
            return result


def _made_like(state: State, snapshot: Snapshot) -> State:
    """Objects are frozen and shared, so identity tells which have changed."""
    wanted = set(map(id, snapshot.objects))
    for obj in [obj for obj in state if id(obj) not in wanted]:
        state.apply(Change(obj, None))
    for obj in snapshot.objects:
        if state.get(obj.kind, obj.name) is None:
            state.apply(Change(None, obj))
    state.sources = {status.name: status for status, _ in snapshot.sources}
    state.seq = snapshot.seq
    return state
