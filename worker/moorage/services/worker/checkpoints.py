"""Writing checkpoints, and pruning the journal behind them."""

import asyncio
import io
import time

from tenacity import AsyncRetrying, retry_if_exception_type, wait_fixed

from moorage.model.errors import UnavailableError
from moorage.model.policy import DAY
from moorage.services.process import Process
from moorage.services.runtime.logs import log
from moorage.services.runtime.tasks import error_of
from moorage.settings.worker import WorkerSettings
from moorage.store.journal import Checkpoint
from moorage.wire.journal.checkpoint import Snapshot, checkpoint_pieces

_OLDEST_SECONDS = 6 * 3_600
_PRUNE_SECONDS = 3_600
_PAUSE_AFTER_FAULT = 60
_REST_PER_WORK = 9  # A checkpoint written in one go would leave a busy worker with a backlog.


async def keep_checkpoints(process: Process, settings: WorkerSettings) -> None:
    """Placement can go on without checkpoints, so a fault here is no reason to give up the lock."""
    async for attempt in AsyncRetrying(
        retry=retry_if_exception_type(UnavailableError),
        wait=wait_fixed(_PAUSE_AFTER_FAULT),
        before_sleep=lambda failed: log.error(
            "cannot checkpoint or prune", error=str(error_of(failed))
        ),
    ):
        with attempt:
            await _checkpoint_and_prune(process, settings)


async def _checkpoint_and_prune(process: Process, settings: WorkerSettings) -> None:
    last = ([Checkpoint(0, 0.0), *await process.store.journal.checkpoints()])[-1]
    pruned_at = 0.0
    while True:
        await asyncio.sleep(1)
        state, now = process.replica.state, process.clock.now()
        # Wait until the journal has grown by as many entries as the state has objects. Before
        # that, replaying is cheaper than a checkpoint.
        worthwhile = max(settings.checkpoint_entries, sum(map(len, state.by_kind.values())))
        grown = state.seq - last.seq
        if grown >= worthwhile or (grown > 0 and now - last.at > _OLDEST_SECONDS):
            last = await write_checkpoint(process)
        if now - pruned_at > _PRUNE_SECONDS:
            published = (await process.read_lease()).published
            before = now - settings.retention_days * DAY
            if entries := await process.store.journal.prune(before, published):
                log.info("journal pruned", entries=entries)
            pruned_at = now


async def write_checkpoint(process: Process) -> Checkpoint:
    async with process.replica.current() as state:
        snapshot, mark = Snapshot.of(state), process.replica.checked
    checkpoint = Checkpoint(snapshot.seq, process.clock.now())
    buffer, started = io.BytesIO(), time.thread_time()
    for piece in checkpoint_pieces(snapshot):
        buffer.write(piece)
        await asyncio.sleep(_REST_PER_WORK * (time.thread_time() - started))
        started = time.thread_time()
    data = buffer.getvalue()
    await process.store.journal.save_checkpoint(checkpoint, data, mark)
    log.info("checkpoint written", seq=checkpoint.seq, bytes=len(data))
    return checkpoint
