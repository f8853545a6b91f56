"""What every long-running command does: logs, signals, an HTTP port, and a clean end."""

import asyncio
import signal
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from moorage import __version__
from moorage.services.probing import keep_probing
from moorage.services.process import Process
from moorage.services.runtime.gc_tuning import tune_gc
from moorage.services.runtime.logs import configure_logs, log
from moorage.settings.connection import (
    DEFAULT_PORT,
    ProducerSettings,
    ScopeSettings,
    ServerSettings,
)
from moorage.settings.http import AccessSettings, ListenSettings, LogSettings
from moorage.settings.liquid import LiquidSettings
from moorage.settings.nova import HookSettings
from moorage.sources.pipeline_files import load_registry

Work = Coroutine[Any, Any, object]


@asynccontextmanager
async def running(
    servers: ServerSettings, scope: ScopeSettings, logging: LogSettings
) -> AsyncIterator[tuple[Process, asyncio.Event]]:
    """The process, and the event that SIGTERM and SIGINT set."""
    configure_logs(logging)
    tune_gc()
    process, stop = Process(servers, scope.scope, load_registry()), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    log.info(
        "starting",
        version=__version__,
        scope=process.scope,
        broker=process.broker.name,
        database=process.store.database.name,
    )
    try:
        yield process, stop
    finally:
        await process.store.close()
    log.info("stopped")


def serve_probes(process: Process, listen_settings: ListenSettings) -> list[Work]:
    if listen_settings.port is None:
        return []
    from moorage.web.context import WebContext
    from moorage.web.probes import probes_app
    from moorage.web.server import listen, serve

    listener = listen(listen_settings.bind, listen_settings.port)
    return [serve(probes_app(WebContext.of(process, ProducerSettings())), listener)]


def serve_web(
    process: Process,
    listen_settings: ListenSettings,
    access: AccessSettings,
    producer_settings: ProducerSettings,
    hook: HookSettings,
    liquid: LiquidSettings,
) -> Work:
    from moorage.services.runtime.tasks import race
    from moorage.web import visualiser
    from moorage.web.app import full_app
    from moorage.web.context import WebContext
    from moorage.web.guard import check_exposure
    from moorage.web.server import listen, serve

    check_exposure(listen_settings.bind, access)
    listener = listen(
        listen_settings.bind, DEFAULT_PORT if listen_settings.port is None else listen_settings.port
    )
    web = WebContext.of(process, producer_settings, hook, liquid)
    probing = [keep_probing(process, web.transport, "producer")] if process.broker.shared else []
    return race(serve(full_app(web, access), listener), *probing, *visualiser.background(web))
