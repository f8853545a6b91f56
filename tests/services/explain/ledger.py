"""A database written by the core alone, as a worker would have written it."""

from moorage.store.journal import Checkpoint
from moorage.store.store import Store
from moorage.wire.journal.checkpoint import Snapshot, encode_checkpoint


class Ledger:
    def __init__(self, url, core):
        self.store = Store(url, "default", upgrades=True)
        self.core = core

    async def __aenter__(self):
        await self.store.prepare()
        lease = self.store.lease
        self.epoch = (await lease.acquire("test", 600, await lease.read())).epoch
        await self.checkpoint()
        return self

    async def __aexit__(self, *_):
        await self.store.lease.renew(self.epoch, 0, (await self.store.lease.read()).seq)
        await self.store.close()

    async def commit(self):
        records, self.core.records = self.core.records, []
        await self.store.journal.commit(self.epoch, records)

    async def checkpoint(self):
        await self.commit()
        state = self.core.state
        data = encode_checkpoint(Snapshot.of(state))
        await self.store.journal.save_checkpoint(Checkpoint(state.seq, self.core.now), data)
