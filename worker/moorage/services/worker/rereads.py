"""Reads hosts again where Nova's word and the inventory disagree.

A vetted request waits for that before it is refused such a host. So a VM that was deleted a moment
ago, or the hold of a request that is over, does not fail a boot.
"""

import asyncio
import time
from collections.abc import Sequence

from moorage.model.decision import Answer, Decision
from moorage.model.errors import UnavailableError
from moorage.model.events import Claimed, Deleted, Released
from moorage.services.inventory.poller import SourcePoller
from moorage.services.process import Process
from moorage.services.runtime.logs import log
from moorage.wire.events.nova_notifications import changes_inventory

# Every later message waits too, so the wait is short, and is not tried again soon after a failure.
_MAX_WAIT_SECONDS = 2
_PAUSE_AFTER_FAILURE_SECONDS = 10
_MAX_AGE_SECONDS = 3  # A request that has waited this long is answered from what we have.


class Rereads:
    def __init__(self, process: Process, pollers: Sequence[SourcePoller]) -> None:
        self._pollers = [poller for poller in pollers if poller.source.on_demand]
        self._counter = process.metrics.rereads
        self._read_at: dict[str, float] = {}  # By host, on the clock of `perf_counter`.
        self._wanted: list[str] = []
        self._paused_until = 0.0

    def postpones(self, decision: Decision, arrived_at: float) -> bool:
        """Whether to take the decision back, and make it again after `read`."""
        now = time.perf_counter()
        if not self._pollers or now < self._paused_until or now - arrived_at > _MAX_AGE_SECONDS:
            return False
        self._wanted = [one for one in decision.doubted if self._read_at.get(one, 0) < arrived_at]
        return bool(self._wanted)

    async def read(self) -> None:
        hosts, self._wanted = self._wanted, []
        if not hosts:
            return
        self._read_at.update(dict.fromkeys(hosts, time.perf_counter()))
        try:
            async with asyncio.timeout(_MAX_WAIT_SECONDS):
                for poller in self._pollers:
                    await poller.reread(hosts)
        except Exception as error:  # noqa: BLE001 - Whatever it is, the request must be answered.
            expected = isinstance(error, TimeoutError | UnavailableError)
            report = log.warning if expected else log.exception
            report("hosts could not be read again", error=str(error) or "no answer in time")
            self._paused_until = time.perf_counter() + _PAUSE_AFTER_FAILURE_SECONDS
            self._counter.labels("failed").inc()
        else:
            self._counter.labels("done").inc()

    def notice(self, answer: Answer) -> None:
        """Poll early after an answer which shows that the inventory is behind."""
        if isinstance(answer, Decision):
            is_behind = answer.disputed
        else:
            event = answer.event
            is_behind = event is not None and (
                isinstance(event, Claimed | Released | Deleted) or changes_inventory(event)
            )
        for poller in self._pollers if is_behind else ():
            poller.hurry()
