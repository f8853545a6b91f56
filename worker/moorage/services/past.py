"""The state as it was at any retained entry, from a checkpoint and the journal."""

import asyncio
from collections.abc import Sequence

from moorage.engine.pipeline import Registry
from moorage.engine.state import State
from moorage.model.errors import InvalidInputError
from moorage.store.journal import PrunedError
from moorage.store.store import Store
from moorage.wire.checkpoint import decode_checkpoint
from moorage.wire.journal import Record, apply_record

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
