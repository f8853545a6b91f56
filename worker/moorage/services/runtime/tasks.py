"""Running tasks side by side, and again after a server's fault."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    wait_random_exponential,
)

from moorage.model.errors import UnavailableError
from moorage.services.runtime.logs import log

T = TypeVar("T")
_HEALTHY_SECONDS = 10
_MAX_WAIT = 2
_CLEAN_UP_SECONDS = 5


async def race(*work: Coroutine[Any, Any, object]) -> None:
    """Run all until one ends, then stop the others. The first one's error is raised."""
    tasks = [asyncio.create_task(one, name=getattr(one, "__qualname__", None)) for one in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await _stop(tasks)
    for task in (task for task in tasks if task in done):
        if task.cancelled():
            raise UnavailableError(f"{task.get_name()} was cut short")
        task.result()


async def _stop(tasks: list[asyncio.Task[object]]) -> None:
    """Libraries can swallow a cancellation. The task would run on, and we would wait for good."""
    timers: list[asyncio.TimerHandle] = []

    def cancel() -> None:
        for task in tasks:
            task.cancel()
        timers.append(asyncio.get_running_loop().call_later(_CLEAN_UP_SECONDS, cancel))

    cancel()
    try:
        await asyncio.gather(*tasks, return_exceptions=True)
    finally:
        timers[-1].cancel()


async def keep_trying(
    what: str, work: Callable[[], Awaitable[object]], on_fault: Callable[[str], None]
) -> None:
    """Run `work` until it returns, with back-off and jitter after each UnavailableError."""
    last_fault, started = "", time.monotonic()

    def before_sleep(attempt: RetryCallState) -> None:
        nonlocal last_fault, started
        fault = str(error_of(attempt))
        on_fault(fault)
        recovered = time.monotonic() - started > _HEALTHY_SECONDS
        if recovered:
            attempt.attempt_number = 1
        if recovered or fault != last_fault or attempt.attempt_number % 30 == 0:
            log.warning("retrying", what=what, error=fault, attempt=attempt.attempt_number)
        last_fault, started = fault, time.monotonic()

    async for attempt in AsyncRetrying(
        retry=retry_if_exception_type(UnavailableError),
        wait=wait_random_exponential(0.05, _MAX_WAIT),
        before_sleep=before_sleep,
    ):
        with attempt:
            await work()


def error_of(attempt: RetryCallState) -> BaseException | None:
    return attempt.outcome.exception() if attempt.outcome else None


async def wait_for(event: asyncio.Event, seconds: float) -> bool:
    """Whether the event was set in time."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


async def all_waiting(queue: asyncio.Queue[T]) -> list[T]:
    """Wait for one item, and return it with all others that are already queued."""
    first = await queue.get()
    return [first, *(queue.get_nowait() for _ in range(queue.qsize()))]
