"""The scope's committed state, kept in memory by following the journal."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from moorage.engine.pipeline import Registry
from moorage.engine.state import State
from moorage.store.journal import PrunedError
from moorage.store.store import Store
from moorage.wire.journal.checkpoint import decode_checkpoint
from moorage.wire.journal.records import apply_record

# Few enough that applying them never starves the heartbeat.
_PAGE = 500


class Replica:
    def __init__(self, store: Store, registry: Registry) -> None:
        self._store = store
        self.registry = registry
        self.state = State(store.scope, registry)
        # The lock holder keeps this from its first step until the commit, so that nobody
        # else sees what is not committed.
        self.lock = asyncio.Lock()

    @asynccontextmanager
    async def current(self) -> AsyncIterator[State]:
        """The state with every entry committed so far. It stands still inside the block."""
        async with self.lock:
            await self._store.prepare()
            if self.state.seq == 0:
                await self._restore()
            try:
                await self._follow()
            except PrunedError:
                await self._restore()
                await self._follow()
            yield self.state

    async def catch_up(self) -> None:
        async with self.current():
            pass

    def forget(self) -> None:
        self.state = State(self._store.scope, self.registry)

    async def _restore(self) -> None:
        if data := await self._store.journal.newest_checkpoint():
            self.state = await asyncio.to_thread(decode_checkpoint, data, self.registry)

    async def _follow(self) -> None:
        while True:
            records = await self._store.journal.read(self.state.seq, _PAGE, answers=False)
            for record in records:
                apply_record(self.state, record)
            if len(records) < _PAGE:
                return
