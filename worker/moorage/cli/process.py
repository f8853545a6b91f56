"""What every long-running command does: logs, signals, an HTTP port, and a clean end."""

import asyncio
import signal
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from moorage import __version__
from moorage.services.interpreter import tune_interpreter
from moorage.services.logs import configure_logs, log
from moorage.services.node import Node
from moorage.settings.connection import DEFAULT_PORT, Producing, Scope, Servers
from moorage.settings.liquid import Liquid
from moorage.settings.nova import Hook
from moorage.settings.serving import Access, Listening, Logging
from moorage.sources.pipeline_files import load_registry

Work = Coroutine[Any, Any, object]


@asynccontextmanager
async def running(
    servers: Servers, scope: Scope, logging: Logging
) -> AsyncIterator[tuple[Node, asyncio.Event]]:
    """A node, and the event that SIGTERM and SIGINT set."""
    configure_logs(logging)
    tune_interpreter()
    node, stop = Node(servers, scope.scope, load_registry()), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    log.info(
        "starting",
        version=__version__,
        scope=node.scope,
        broker=node.broker.name,
        database=node.store.database.name,
    )
    try:
        yield node, stop
    finally:
        await node.store.close()
    log.info("stopped")


def serve_probes(node: Node, listening: Listening) -> list[Work]:
    if listening.port is None:
        return []
    from moorage.web.context import Site
    from moorage.web.probes import probes_app
    from moorage.web.server import listen, serve

    listener = listen(listening.bind, listening.port)
    return [serve(probes_app(Site.of(node, Producing())), listener)]


def serve_site(
    node: Node,
    listening: Listening,
    access: Access,
    producing: Producing,
    hook: Hook,
    liquid: Liquid,
) -> Work:
    from moorage.services.tasks import race
    from moorage.web import visualiser
    from moorage.web.app import full_app
    from moorage.web.context import Site
    from moorage.web.guard import check_exposure
    from moorage.web.server import listen, serve

    check_exposure(listening.bind, access)
    listener = listen(listening.bind, DEFAULT_PORT if listening.port is None else listening.port)
    site = Site.of(node, producing, hook, liquid)
    return race(serve(full_app(site, access), listener), *visualiser.background(site))
