"""Keeping a process without a worker up to date, and its readiness true."""

import asyncio

from moorage.services.node import Node
from moorage.services.tasks import race

PART = "follower"
_PAUSE_SECONDS = 0.25


async def keep_following(node: Node) -> None:
    async def follow() -> None:
        async with await node.broker.connect("follower") as session:
            await race(session.watch(), _follow(node))

    await node.keep_running(PART, follow)


async def _follow(node: Node) -> None:
    while True:
        if (await node.read_lease()).seq > node.replica.state.seq:
            await node.replica.catch_up()
        node.health.recover(PART)
        await asyncio.sleep(_PAUSE_SECONDS)
