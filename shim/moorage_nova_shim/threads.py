"""Keeps I/O off the thread that schedules. Under eventlet these threads are green."""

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
_Chore = tuple[str, Callable[[], object]]

_LONGEST_BACKLOG = 256


def run_until(deadline: Deadline, work: Callable[[], T]) -> T:
    """Gives up at the deadline even on work that cannot be interrupted, such as a DNS look-up."""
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
    """Does chores that nobody waits for, in order, on one thread per process."""

    def __init__(self) -> None:
        self._backlogs: dict[int, queue.Queue[_Chore]] = {}

    def submit(self, description: str, work: Callable[[], object]) -> None:
        """Never blocks: with a full backlog the chore is dropped."""
        fresh: queue.Queue[_Chore] = queue.Queue(_LONGEST_BACKLOG)
        backlog = self._backlogs.setdefault(os.getpid(), fresh)
        if backlog is fresh:  # Threads do not survive a fork.
            threading.Thread(target=_work_off, args=[backlog], name="moorage", daemon=True).start()
        try:
            backlog.put_nowait((description, work))
        except queue.Full:
            LOG.warning("Moorage did not get %s: too many messages are waiting", description)


def _work_off(backlog: "queue.Queue[_Chore]") -> None:
    while True:
        description, work = backlog.get()
        try:
            work()
        except NoDecisionError as error:
            LOG.warning("Moorage did not get %s: %s", description, error)
        except Exception:
            LOG.exception("Moorage did not get %s", description)
