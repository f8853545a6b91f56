"""Serving an application beside a process's other work."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from moorage.model.errors import InvalidInputError
from moorage.services.runtime.logs import log


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The process has its own handlers, and stops the server when the rest has stopped."""
        yield


def listen(address: str, port: int) -> socket.socket:
    """Call this before anything starts, so that a port in use gives a plain error."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        listener = socket.create_server((address, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise InvalidInputError(f"cannot listen on {address} port {port}: {cause}") from None
    # asyncio sets this only on sockets made with an explicit protocol. Connections inherit it.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


async def serve(app: FastAPI, listener: socket.socket, *, announce: bool = True) -> None:
    """Runs until it is cancelled, and then lets responses under way finish."""
    config = uvicorn.Config(
        app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=2
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    if announce:
        log.info("listening", url=url_of(listener))
    try:
        await asyncio.shield(serving)
    finally:
        app.state.web.closing.set()
        server.should_exit = True
        await serving
        await app.state.web.close()
