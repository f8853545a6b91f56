"""Reflectors as a source of objects."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

import structlog

from moorage.model.objects import SourceStatus
from moorage.model.observation import Observation, ObservedObject
from moorage.sources.kubernetes.reflector import Reflector
from moorage.sources.source import Source

log = structlog.get_logger()
Work = Callable[[], Coroutine[Any, Any, None]]

# A new leader ignores its own copy while the journal has a later observation. So we repeat the
# observation with a new time. That writes nothing to the journal unless the objects differ.
_REPEAT_SECONDS = 5


class KubernetesSource(Source):
    interval = 0.2

    def __init__(
        self,
        identity: SourceStatus,
        reflectors: Sequence[Reflector[ObservedObject]],
        *,
        after: Sequence["KubernetesSource"] = (),
        beside: Sequence[Work] = (),
    ) -> None:
        """If two reflectors have an object of the same name, the later reflector wins.

        The first observation waits for the sources in `after`. The tasks in `beside` start with the
        second poll, so that reading a cluster once writes nothing to it.
        """
        self.identity = identity
        self._reflectors = reflectors
        self._after = after
        self._beside = list(beside)
        self._tasks: list[asyncio.Task[None]] = []
        self._last_at = self._last_current_at = 0.0
        self._problems: dict[str, str] = {}

    async def poll(self, now: float) -> Observation | None:
        asked_at = time.monotonic()
        while self._tasks and self._beside:
            self._tasks.append(asyncio.create_task(self._beside.pop()()))
        for source in (self, *self._after):
            await source.answered()
        for reflector in self._reflectors:
            if reflector.error:
                raise reflector.error.with_traceback(None)
        current_at = max(reflector.current_at for reflector in self._reflectors)
        changed = any(reflector.changed for reflector in self._reflectors)
        if not changed and current_at < self._last_current_at + _REPEAT_SECONDS:
            return None
        # Use the time of the server's last answer, so that a stalled watch never looks current.
        self._last_at = max(now + current_at - asked_at, self._last_at + 0.001)
        self._last_current_at = current_at
        return self._observe(self._last_at)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._tasks = []

    async def answered(self) -> None:
        """Start the reflectors, and wait until each kind has been listed or has failed."""
        self._tasks = self._tasks or [asyncio.create_task(one.run()) for one in self._reflectors]
        while True:
            for task in self._tasks:
                if task.done():
                    task.result()  # Only a bug ends a task. Raise it to stop the process.
            if all(reflector.tried for reflector in self._reflectors):
                return
            await asyncio.sleep(0.02)

    def _observe(self, at: float) -> Observation:
        objects: dict[str, ObservedObject] = {}
        unreadable: set[str] = set()
        problems: dict[str, str] = {}
        for reflector in self._reflectors:
            reflector.changed = False
            kind = reflector.resource.kind
            for name, seen in reflector.objects.items():
                key = f"{kind}/{name}"
                if seen.found:
                    objects[key] = seen.found
                    unreadable.discard(key)
                elif seen.problem:
                    objects.pop(key, None)
                    unreadable.add(key)
                    problems[f"{reflector.resource.name}/{name}"] = seen.problem
        for name, problem in sorted(problems.items() - self._problems.items()):
            log.error("malformed object; keeping its last good version", object=name, error=problem)
        self._problems = problems
        return Observation(at, objects, frozenset(unreadable))
