"""Keeping a process without a worker up to date, and its readiness true."""

import asyncio

from moorage.services.process import Process
from moorage.services.runtime.tasks import race

PART = "follower"
_PAUSE_SECONDS = 0.25


async def keep_following(process: Process) -> None:
    async def follow() -> None:
        async with await process.broker.connect("follower") as session:
            await race(session.watch(), _follow(process))

    await process.keep_running(PART, follow)


async def _follow(process: Process) -> None:
    while True:
        if (await process.read_lease()).seq > process.replica.state.seq:
            await process.replica.catch_up()
        process.health.recover(PART)
        await asyncio.sleep(_PAUSE_SECONDS)
