"""The state as it was at any retained entry, from a checkpoint and the journal."""

import asyncio
from collections.abc import AsyncIterator, Callable, Container, Hashable, Sequence
from typing import TypeVar

from moorage.engine.pipeline import Registry
from moorage.engine.state import State
from moorage.model.errors import InvalidInputError
from moorage.model.objects import Change, SourceChange
from moorage.services.replica.replica import Replica
from moorage.services.replica.working_copy import WorkingCopy
from moorage.store.store import Store
from moorage.wire.journal.checkpoint import decode_checkpoint, restore_some
from moorage.wire.journal.records import Record, apply_record
from moorage.wire.journal.subjects import SOURCE, Subject, subject_of

T = TypeVar("T")
_PAGE = 2_000
# Looking at this many entries costs about as much as loading one object from a checkpoint.
_ENTRIES_PER_OBJECT = 3


async def state_at(store: Store, seq: int, registry: Registry) -> State:
    """A state of the caller's own, with every entry up to and including `seq` applied.

    Raises PrunedError if that moment is no longer kept. The work is done in threads.
    """
    await store.prepare()
    data = await store.journal.newest_checkpoint(seq)
    if data is None:
        return await advance(store, State(store.scope, registry), seq)
    return await advance(store, await asyncio.to_thread(decode_checkpoint, data, registry), seq)


async def advance(
    store: Store, state: State, seq: int, only: Container[Subject] | None = None
) -> State:
    """Bring a state, or `only` some of its subjects, forward to `seq`, in place."""
    net = _NetChanges(state, only)
    async for changes in _changes(store, state.seq, seq):
        await asyncio.to_thread(net.add, changes)
    await asyncio.to_thread(net.apply, max(seq, state.seq))
    return state


async def rewind(store: Store, state: State, seq: int) -> State:
    """Take a state back to `seq`, in place. Only what has changed since is read again."""
    changed: set[Subject] = set()
    async for changes in _changes(store, seq, state.seq):
        changed.update(subject_of(record.body) for record in changes)
    checkpoint = await store.journal.newest_checkpoint(seq)

    def back_to_checkpoint() -> None:
        for kind, name in changed:
            if kind == SOURCE:
                state.apply(SourceChange(name, None))
            elif obj := state.get(kind, name):
                state.apply(Change(obj, None))
        state.seq = 0
        if checkpoint:
            restore_some(state, checkpoint, changed)

    await asyncio.to_thread(back_to_checkpoint)
    return await advance(store, state, seq, changed)


async def _changes(store: Store, after: int, up_to: int) -> AsyncIterator[list[Record]]:
    while after < up_to:
        records = await store.journal.read(after, min(_PAGE, up_to - after), answers=False)
        if not records:
            raise InvalidInputError(f"the journal ends at entry {after}, before {up_to}")
        after = records[-1].seq
        yield [record for record in records if not record.is_answer]


class _NetChanges:
    """Only each object's last entry is decoded, since most holds come and go within a stretch."""

    def __init__(self, state: State, only: Container[Subject] | None) -> None:
        self._state, self._only = state, only
        self._last: dict[Hashable, Record] = {}

    def add(self, changes: Sequence[Record]) -> None:
        for record in changes:
            kind, name = subject = subject_of(record.body)
            if self._only is not None and subject not in self._only:
                continue
            self._last[record.seq if kind == SOURCE else subject] = record
            if record.topic.endswith(".deleted") and name not in self._state.by_kind.get(kind, ()):
                del self._last[subject]

    def apply(self, seq: int) -> None:
        for record in self._last.values():
            self._state.seq = record.seq - 1
            apply_record(self._state, record)
        self._state.seq = seq


class Moments:
    """Private copies of past and present states, for work in a thread.

    The last copy of each sort is kept, because the next question is usually about the same moment.
    """

    def __init__(self, store: Store, replica: Replica) -> None:
        self._store = store
        self._replica = replica
        self._past: State | None = None
        self._past_loads = 0
        self._present = WorkingCopy(replica)  # Not the shared one: a search may take seconds.
        # One question at a time, which also bounds the memory and CPU that questions take.
        self._turn = asyncio.Lock()

    async def then(self, seq: int, think: Callable[[State], T]) -> T:
        """`think` must leave the state as it found it."""
        async with self._turn:
            state = await self._near(seq)
            await (rewind if state.seq > seq else advance)(self._store, state, seq)
            result = await asyncio.to_thread(think, state)
            self._past = state  # Only on success, because a failure may leave it half changed.
            return result

    async def now(self, think: Callable[[State], T]) -> T:
        async with self._turn:
            return await self._present.use(think)

    async def _near(self, seq: int) -> State:
        """A state from which `seq` is quick to reach."""
        checkpoints = await self._store.journal.checkpoints()
        first = max((one.seq for one in checkpoints if one.seq <= seq), default=0)
        kept, self._past = self._past, None
        async with self._replica.current() as present:
            # It is loaded again if history has changed.
            loads, self._past_loads = self._past_loads, self._replica.loads
            furthest = seq + _ENTRIES_PER_OBJECT * sum(map(len, present.by_kind.values()))
            if kept and loads == self._past_loads and first <= kept.seq <= furthest:
                return kept
            del kept
            if first <= present.seq <= furthest:
                return present.copy()
        return await state_at(self._store, first, self._replica.registry)
