"""The scope's committed state in memory, moved forward by published results and the journal.

A result can be wrong: anyone with write access can publish one, and a restored database may no
longer have its entry. So each read of the journal first checks the results that were applied
since the last read. If they differ, the state is loaded again. Queries and a new leader get the
state from `current`, and so never decide from an unchecked result.

Each page of the journal starts with the last entry that we checked. If that is no longer the same,
the database was restored or has failed over to a replica that lagged.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from moorage.engine.pipeline import Registry
from moorage.engine.state import State
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.services.replica.results import Checksum
from moorage.services.runtime.logs import log
from moorage.store.journal import PrunedError
from moorage.store.store import Store
from moorage.wire.journal.checkpoint import decode_checkpoint
from moorage.wire.journal.records import Mark, Record, apply_record

# Applying this many entries at once does not starve the heartbeat.
PAGE = 500


class DivergedError(UnavailableError):
    """The state in memory does not follow from the journal."""


class Replica:
    def __init__(self, store: Store, registry: Registry) -> None:
        self._store = store
        self.registry = registry
        self.state = State(store.scope, registry)
        # The leader holds this from its first step until the commit, so that nobody else sees
        # what is not committed.
        self.lock = asyncio.Lock()
        # This rises when the state is replaced. A `seq` may then stand for a different state.
        self.loads = 0
        self.newest_decision = 0
        self._unchecked = Checksum()
        self.checked: Mark | None = None  # The newest entry that we know from the journal itself.
        self._damaged = False
        self._moved = asyncio.Event()

    @property
    def unchecked(self) -> int:
        """How many of the newest entries are known only from their results."""
        return self._unchecked.entries

    @asynccontextmanager
    async def current(self) -> AsyncIterator[State]:
        """The state with every entry committed so far. It does not change inside the block."""
        async with self.lock:
            await self._store.prepare()
            if not self.loads:
                await self._load()
            try:
                await self._read_journal()
            except (PrunedError, DivergedError) as error:
                log.warning("loading the state again", error=str(error))
                self._damaged = True  # Until the load succeeds.
                await self._load()
                try:
                    await self._read_journal()
                except PrunedError as pruned:  # A restore may be half done.
                    raise DivergedError(str(pruned)) from None
            yield self.state

    async def catch_up(self) -> None:
        async with self.current():
            pass

    def apply_result(self, record: Record) -> bool:
        """Apply the result of the next entry, if it is readable. The caller holds the lock."""
        try:
            apply_record(self.state, record)
        except InvalidInputError:
            return False
        except Exception:  # noqa: BLE001 - The message may be anything, and may be half applied.
            self._damaged = True
            return False
        self._unchecked.add(record)
        self.announce([record])
        return True

    def committed(self, records: Sequence[Record]) -> None:
        """The leader has applied these entries, and the journal has them."""
        self.checked = records[-1].mark
        self.announce(records)

    def announce(self, records: Sequence[Record]) -> None:
        """Wake those who wait for new entries."""
        decisions = (one.seq for one in reversed(records) if one.is_decision)
        self.newest_decision = next(decisions, self.newest_decision)
        self._moved.set()
        self._moved.clear()

    async def wait_until(self, condition: Callable[[], bool], seconds: float) -> None:
        """Return when new entries make the condition true, or when the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self._moved.wait()

    async def wait_for_change(self, seq: int, seconds: float) -> None:
        await self.wait_until(lambda: self.state.seq != seq, seconds)

    async def _load(self) -> None:
        """Start from the newest checkpoint, or from nothing."""
        data, mark = await self._store.journal.marked_checkpoint()
        if data:
            self.state = await asyncio.to_thread(decode_checkpoint, data, self.registry)
        else:
            self.state = State(self._store.scope, self.registry)
        self._unchecked, self.checked, self._damaged = Checksum(), mark, False
        self.loads += 1
        self.newest_decision = self.state.seq
        self.announce([])

    async def _read_journal(self) -> None:
        if self._damaged:
            raise DivergedError("the state in memory cannot be trusted")
        state, journalled, last = self.state, Checksum(), self.checked
        while True:
            page = await self._store.journal.read(last.seq - 1 if last else 0, PAGE, answers=False)
            if last and [record.mark for record in page[:1]] != [last]:
                raise DivergedError(f"journal entry {last.seq} is not what it was")
            records = page[1:] if last else page
            new = [record for record in records if record.seq > state.seq]
            for record in records[: len(records) - len(new)]:
                self._check_result(record, journalled)
            for record in new:
                apply_record(state, record)
                self.checked = record.mark
            if new:
                self.announce(new)
            last = page[-1].mark if page else None
            if len(page) < PAGE:
                break
        if self.unchecked:
            raise DivergedError(f"the journal ends before entry {state.seq}")

    def _check_result(self, record: Record, journalled: Checksum) -> None:
        journalled.add(record)
        if journalled.entries < self.unchecked:
            return
        if journalled.digest() != self._unchecked.digest():
            raise DivergedError(f"the results up to entry {record.seq} differ from the journal")
        self._unchecked, self.checked = Checksum(), record.mark
