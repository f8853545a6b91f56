"""Following results across repeats, gaps and lost connections."""

import asyncio
import random
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence

from moorage.client.transport import Published, Transport
from moorage.model.errors import UnavailableError

ReadJournal = Callable[[int], Awaitable[list[Published]]]
# A listener gets None for each new subscription, and the cause for each lost one.
Listener = Callable[[UnavailableError | None], None]


async def follow(
    transport: Transport,
    scope: str,
    topics: Sequence[str],
    *,
    after: int | None = None,
    journal: ReadJournal | None = None,
    listener: Listener | None = None,
) -> AsyncGenerator[Published, None]:
    """The scope's results. With `journal`, each comes once and in order; `topics` must be all."""
    connected_once = False
    while True:
        try:
            async with transport.subscribe(topics) as live:
                connected_once = True
                if listener:
                    listener(None)
                results = _of_scope(live, scope)
                async for result in _gapless(results, after, journal) if journal else results:
                    after = result.fields.get("seq", after)
                    yield result
        except UnavailableError as error:
            if not connected_once:
                raise
            if listener:
                listener(error)
            await asyncio.sleep(random.uniform(0.2, 1))  # noqa: S311


async def _of_scope(live: AsyncIterator[Published], scope: str) -> AsyncIterator[Published]:
    async for result in live:
        if result.fields["scope"] == scope:
            yield result


async def _gapless(
    live: AsyncIterator[Published], after: int | None, journal: ReadJournal
) -> AsyncIterator[Published]:
    behind = after is not None
    while True:
        while behind and after is not None and (missing := await journal(after)):
            for result in missing:
                after = result.fields["seq"]
                yield result
        result = await anext(live)
        seq = result.fields.get("seq")
        behind = False
        if seq is None:
            continue
        after = seq - 1 if after is None else after
        if seq == after + 1 and not result.fields.get("truncated"):
            after = seq
            yield result
        else:
            behind = seq > after
