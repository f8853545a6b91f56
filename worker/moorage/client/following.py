"""Following results across repeats, gaps and lost connections."""

import asyncio
import random
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress

from moorage.client.transport import Published, Transport
from moorage.model.clocks import SKEW_SECONDS
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.wire.fields import Json, parse_time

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
    connected_once, position = False, journal and _Position(after, journal)
    while True:
        try:
            async with transport.subscribe(topics) as live:
                connected_once = True
                if listener:
                    listener(None)
                results = _of_scope(live, scope)
                async for result in position.gapless(results) if position else results:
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


class _Position:
    """How far we have come, and in which history."""

    def __init__(self, after: int | None, journal: ReadJournal) -> None:
        self._journal = journal
        self._seq = after
        self._last: Json | None = None  # The result that has `seq`.
        self._keeps_copy = after is not None

    async def gapless(self, live: AsyncIterator[Published]) -> AsyncIterator[Published]:
        behind = self._seq is not None
        while True:
            while behind and (missing := await self._missing()):
                for result in missing:
                    yield self._taken(result)
            result, behind = await anext(live), False
            if (seq := result.fields.get("seq")) is None:
                continue
            if self._is_reused(result.fields):
                self._start_over()
            self._seq = seq - 1 if self._seq is None else self._seq
            if seq == self._seq + 1 and not result.fields.get("truncated"):
                yield self._taken(result)
            else:
                behind = seq > self._seq

    async def _missing(self) -> list[Published]:
        """The last result is read again, which shows whether it is still in the journal."""
        if self._seq is None:
            return []
        if self._last is None:
            with suppress(InvalidInputError):  # It may be pruned, while the next is not.
                page = await self._journal(self._seq - 1) if self._seq else []
                self._last = page[0].fields if page else None
            return await self._journal(self._seq)
        page = await self._journal(self._seq - 1)
        if page and page[0].fields["at"] == self._last["at"]:
            return page[1:]
        self._start_over()
        return []

    def _is_reused(self, result: Json) -> bool:
        """A repeat is never newer than our last result. Times within an epoch jitter a little."""
        last = self._last
        if last is None or result["seq"] > last["seq"]:
            return False
        later = parse_time(result["at"]) - parse_time(last["at"])
        return bool(result["epoch"] > last["epoch"] or later > SKEW_SECONDS)

    def _start_over(self) -> None:
        if self._keeps_copy:
            raise InvalidInputError(
                f"the journal was taken back to before entry {self._seq}; start from a snapshot"
            )
        self._seq = self._last = None

    def _taken(self, result: Published) -> Published:
        self._seq, self._last = result.fields["seq"], result.fields
        return result
