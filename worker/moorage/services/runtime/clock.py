"""The database's time, which is the only one that workers agree on."""

import asyncio
import time


class Clock:
    def __init__(self) -> None:
        self._offset = 0.0
        self.known = asyncio.Event()

    def set(self, database_time: float) -> None:
        self._offset = database_time - time.monotonic()
        self.known.set()

    def now(self) -> float:
        """The database's last reported time, plus the time that has passed since."""
        return time.monotonic() + self._offset
