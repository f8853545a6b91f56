"""Keeps I/O off the scheduling thread. Under eventlet these are green threads."""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import Callable
from typing import TypeVar

from oslo_log import log

from moorage_nova_shim.errors import NoDecisionError, SilenceError
from moorage_nova_shim.message import Deadline

LOG = log.getLogger(__name__)

T = TypeVar("T")
_Task = tuple[str, Callable[[], object]]

_MAX_BACKLOG = 256


def run_until(deadline: Deadline, work: Callable[[], T]) -> T:
    """Run `work` in a thread, and stop waiting at the deadline even if it blocks, as DNS can."""
    outcome: queue.Queue[T | Exception] = queue.Queue()

    def run() -> None:
        try:
            outcome.put(work())
        except Exception as error:  # noqa: BLE001 - raised again in the waiting thread
            outcome.put(error)

    threading.Thread(target=run, name="moorage-request", daemon=True).start()
    try:
        result = outcome.get(timeout=deadline.remaining)
    except queue.Empty:
        raise SilenceError("no answer came in time") from None
    if isinstance(result, Exception):
        raise result
    return result


class Background:
    """Runs background tasks in order, on one thread per process."""

    def __init__(self) -> None:
        self._backlogs: dict[int, queue.Queue[_Task]] = {}

    @property
    def is_busy(self) -> bool:
        """Whether tasks are waiting behind the one that runs."""
        backlog = self._backlogs.get(os.getpid())
        return backlog is not None and not backlog.empty()

    def submit(self, description: str, work: Callable[[], object]) -> None:
        """Queue a task without blocking. If the backlog is full, the task is dropped."""
        fresh: queue.Queue[_Task] = queue.Queue(_MAX_BACKLOG)
        backlog = self._backlogs.setdefault(os.getpid(), fresh)
        if backlog is fresh:  # Threads do not survive a fork.
            threading.Thread(target=_run_tasks, args=[backlog], name="moorage", daemon=True).start()
        try:
            backlog.put_nowait((description, work))
        except queue.Full:
            LOG.warning("Moorage did not get %s: too many messages are waiting", description)


def _run_tasks(backlog: queue.Queue[_Task]) -> None:
    while True:
        description, work = backlog.get()
        try:
            work()
        except NoDecisionError as error:
            LOG.warning("Moorage did not get %s: %s", description, error)
        except Exception:
            LOG.exception("Moorage did not get %s", description)
