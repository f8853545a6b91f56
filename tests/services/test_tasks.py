"""Stopping tasks that run side by side."""

import asyncio

from moorage.model.errors import UnavailableError
from moorage.services.runtime import tasks


async def test_a_race_ends_although_a_library_turns_the_cancellation_into_a_fault(monkeypatch):
    monkeypatch.setattr(tasks, "_CLEAN_UP_SECONDS", 0.01)
    faults = []

    async def connect():
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            if faults:
                raise
            raise UnavailableError("the connection was lost") from None

    racing = tasks.race(tasks.keep_trying("results", connect, faults.append), asyncio.sleep(0))
    done, _ = await asyncio.wait([asyncio.create_task(racing)], timeout=60)

    assert (len(done), faults) == (1, ["the connection was lost"])
