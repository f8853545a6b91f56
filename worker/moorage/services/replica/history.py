"""The state as it was at any retained entry, from a checkpoint and the journal."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import orjson

from moorage.engine.pipeline import Registry
from moorage.engine.state import State
from moorage.model.errors import InvalidInputError
from moorage.model.objects import Change
from moorage.services.replica.replica import Replica
from moorage.store.store import Store
from moorage.wire.journal.checkpoint import Snapshot, decode_checkpoint
from moorage.wire.journal.records import Record, apply_record
from moorage.wire.results.encode import SOURCE_TOPIC

T = TypeVar("T")
_PAGE = 2_000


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
    net, read = _NetChanges(state), state.seq
    while read < seq:
        records = await store.journal.read(read, min(_PAGE, seq - read), answers=False)
        if not records:
            raise InvalidInputError(f"the journal ends at entry {read}, before {seq}")
        await asyncio.to_thread(net.add, records)
        read = records[-1].seq
    await asyncio.to_thread(net.apply, read)
    return state


class _NetChanges:
    """Only each object's last entry is decoded, since most holds come and go within a stretch."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._last: dict[Hashable, Record] = {}

    def add(self, records: Sequence[Record]) -> None:
        for record in records:
            if record.topic == SOURCE_TOPIC:
                self._last[record.seq] = record
            elif not record.is_answer:
                document = orjson.loads(record.body)["object"]
                kind, name = key = document["kind"], document["metadata"]["name"]
                self._last[key] = record
                known = self._state.by_kind.get(kind, ())
                if record.topic.endswith(".deleted") and name not in known:
                    del self._last[key]

    def apply(self, seq: int) -> None:
        for record in self._last.values():
            self._state.seq = record.seq - 1
            apply_record(self._state, record)
        self._state.seq = seq


class Moments:
    """Private copies of past and present states, for work in a thread. The leader never waits.

    The last copy of each sort is kept, because the next question is usually about the same moment.
    """

    def __init__(self, store: Store, replica: Replica) -> None:
        self._store = store
        self._replica = replica
        self._past: tuple[Snapshot, State] | None = None
        self._past_loads = 0
        self._present: State | None = None
        # One question at a time, which also bounds the memory and CPU that questions take.
        self._turn = asyncio.Lock()

    async def then(self, seq: int, think: Callable[[State], T]) -> T:
        """`think` must leave the state as it found it."""
        async with self._turn:
            start, state = await self._not_past(seq)
            result = await asyncio.to_thread(think, await advance(self._store, state, seq))
            self._past = start, state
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

    async def _not_past(self, seq: int) -> tuple[Snapshot, State]:
        """The last checkpoint up to `seq`, and a state that lies between the two."""
        checkpoints = await self._store.journal.checkpoints()
        first = max((one.seq for one in checkpoints if one.seq <= seq), default=0)
        # The caller puts it back only on success, because a failure may leave it half changed.
        kept, self._past = self._past, None
        if kept:
            await self._replica.catch_up()  # It is loaded again if history has changed.
        loads, self._past_loads = self._past_loads, self._replica.loads
        if kept is None or kept[0].seq != first or loads != self._past_loads:
            del kept
            state = await state_at(self._store, first, self._replica.registry)
            return Snapshot.of(state), state
        if kept[1].seq > seq:
            await asyncio.to_thread(_made_like, kept[1], kept[0])
        return kept


def _made_like(state: State, snapshot: Snapshot) -> State:
    """Objects are frozen and shared, so identity tells which have changed."""
    wanted = set(map(id, snapshot.objects))
    for obj in [obj for obj in state if id(obj) not in wanted]:
        state.apply(Change(obj, None))
    for obj in snapshot.objects:
        if state.get(obj.kind, obj.name) is None:
            state.apply(Change(None, obj))
    state.sources = {status.name: status for status, _ in snapshot.sources}
    state.digests = {status.name: dict(digests) for status, digests in snapshot.sources}
    state.seq = snapshot.seq
    return state
