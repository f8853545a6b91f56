"""A TCP link to a server on loopback, which can go silent or slow."""

import asyncio
import threading
from contextlib import suppress
from functools import cache
from typing import Self
from urllib.parse import urlsplit

from tests.servers.ports import LOOPBACK, free_port

BOTH_WAYS = ("to_server", "to_client")


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One thread carries every link."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="links", daemon=True).start()
    return loop


class Link:
    """Clients use `url`. Silence holds bytes and closes back, as a lossy network does."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.port, self.server_port = free_port(), parts.port
        login = parts.netloc.rpartition("@")[0]
        self.url = parts._replace(netloc=f"{login}@{LOOPBACK}:{self.port}").geturl()
        self.sent: bytearray | None = None  # Set it to record what clients send.
        self._server_host = parts.hostname
        self._silent: tuple[str, ...] = ()
        self._delay = 0.0
        self._opened = 0
        self._dead = 0  # The connections up to this number never carry anything again.
        self._tasks: dict[int, asyncio.Task] = {}

    def __enter__(self) -> Self:
        """Starts to listen."""
        listening = asyncio.start_server(self._serve, LOOPBACK, self.port)
        self._server = asyncio.run_coroutine_threadsafe(listening, _loop()).result()
        return self

    def __exit__(self, *_: object) -> None:
        """Closes every connection."""
        _loop().call_soon_threadsafe(self._server.close)
        self.reset()

    def black_hole(self, *directions: str) -> None:
        """For open and new connections."""
        self._silent = directions or BOTH_WAYS

    def half_open(self) -> None:
        """Open connections go silent for good, and new ones work, as when a firewall restarts."""
        self._dead = self._opened

    def slow_down(self, seconds_each_way: float) -> None:
        self._delay = seconds_each_way

    def heal(self) -> None:
        self._silent, self._delay = (), 0

    def reset(self, *, only_dead: bool = False) -> None:
        """Closes the open connections, and loses what they hold."""
        for number, task in list(self._tasks.items()):
            if number <= self._dead or not only_dead:
                _loop().call_soon_threadsafe(task.cancel)

    async def _serve(self, from_client, to_client) -> None:
        self._opened += 1
        number, writers = self._opened, [to_client]
        self._tasks[number] = asyncio.current_task()
        try:
            with suppress(OSError, asyncio.CancelledError):
                await self._until_open("to_server", number)
                opened = await asyncio.open_connection(self._server_host, self.server_port)
                writers.append(opened[1])
                await asyncio.gather(
                    self._carry(from_client, opened[1], "to_server", number),
                    self._carry(opened[0], to_client, "to_client", number),
                )
        finally:
            del self._tasks[number]
            for writer in writers:
                writer.transport.abort()

    async def _carry(self, reader, writer, direction: str, number: int) -> None:
        loop, chunks = asyncio.get_running_loop(), asyncio.Queue(256)

        async def read() -> None:
            with suppress(OSError):
                while data := await reader.read(2**18):
                    await chunks.put((loop.time() + self._delay, data))
            await chunks.put((loop.time() + self._delay, b""))

        reading = asyncio.create_task(read())
        try:
            while True:
                due, data = await chunks.get()
                if due > loop.time():
                    await asyncio.sleep(due - loop.time())
                await self._until_open(direction, number)
                if not data:
                    return
                if self.sent is not None and direction == "to_server":
                    self.sent += data
                if not writer.is_closing():
                    writer.write(data)
                    with suppress(OSError):
                        await writer.drain()
        finally:
            reading.cancel()
            writer.close()

    async def _until_open(self, direction: str, number: int) -> None:
        while direction in self._silent or number <= self._dead:
            await asyncio.sleep(0.05)
