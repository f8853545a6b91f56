"""Reads of Nova's lists, which a poll waits for only briefly.

One cell that is down makes some lists fail and others take a minute, and a full list of servers
takes minutes in a large cloud. None of that may keep us from reading Placement.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from moorage.model.errors import UnavailableError

PATIENCE_SECONDS = 2
SLOW_SECONDS = 45  # Less than Nova waits for a cell.
_RETRY_SECONDS = 60


@dataclass
class _Read:
    task: asyncio.Task[None] | None = None
    polled_at: float = -math.inf
    began: float = 0.0
    took: float = 0.0
    error: Exception | None = None
    has_succeeded: bool = False


class Reads:
    def __init__(self, first_patience: float | None) -> None:
        """`first_patience` is how long the first attempt at each list is awaited."""
        self._first_patience = first_patience
        self._reads: dict[str, _Read] = {}

    async def run(
        self, name: str, work: Callable[[], Awaitable[None]], now: float, every: float = 0
    ) -> None:
        """Start the read if it is due. It goes on after the caller has stopped waiting."""
        is_first = name not in self._reads
        read = self._reads.setdefault(name, _Read())
        pause = min(every, _RETRY_SECONDS) if read.error else every
        if (read.task and not read.task.done()) or now - read.polled_at < pause:
            return
        read.polled_at, read.began = now, time.monotonic()
        read.task = asyncio.create_task(self._attempt(read, work))
        await asyncio.wait(
            [read.task], timeout=self._first_patience if is_first else PATIENCE_SECONDS
        )
        if read.error and not isinstance(read.error, UnavailableError):
            raise read.error

    def error(self, name: str) -> Exception | None:
        return self._reads[name].error

    def took(self, name: str) -> float:
        return self._reads[name].took if name in self._reads else 0

    def have_succeeded(self, *names: str) -> bool:
        return all(self._reads[name].has_succeeded for name in names)

    def trouble(self, *timed: str) -> str:
        """The reads that fail, and those of `timed` that are slow."""
        texts = [str(read.error) for read in self._reads.values() if read.error]
        texts += (
            f"the first read of {name} is still running"
            for name, read in self._reads.items()
            if not (read.error or read.has_succeeded)
        )
        for name in timed:
            read = self._reads[name]
            running = time.monotonic() - read.began if read.task and not read.task.done() else 0
            if max(running, read.took) > SLOW_SECONDS:
                texts.append(f"Nova takes more than {SLOW_SECONDS} s to list {name}")
        return "; ".join(dict.fromkeys(texts))

    def cancel(self) -> None:
        for read in self._reads.values():
            if read.task:
                read.task.cancel()

    @staticmethod
    async def _attempt(read: _Read, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except Exception as error:  # noqa: BLE001 - `run` and `trouble` report it.
            read.error = error
        else:
            read.error, read.has_succeeded = None, True
        read.took = time.monotonic() - read.began
