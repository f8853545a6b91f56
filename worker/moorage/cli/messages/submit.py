"""`moorage submit`."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

import orjson
import typer

from moorage.broker.topology import Lane
from moorage.cli.command import Exit, JsonFlag, StreamFile, command, exit_for
from moorage.cli.live import open_api, open_client
from moorage.cli.output import complain, print_result
from moorage.cli.what_if.place import located
from moorage.client.client import Client
from moorage.engine.answers import rejection
from moorage.model.errors import InvalidInputError
from moorage.services.runtime.tasks import race
from moorage.settings.connection import ApiSettings, ProducerSettings, ScopeSettings, ServerSettings
from moorage.sources.stream import Line, read_stream
from moorage.wire.fields import Json
from moorage.wire.results.encode import dump_preview

_IN_FLIGHT = 100


@command
async def submit(
    file: StreamFile,
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    producer_settings: ProducerSettings,
    query: Annotated[
        bool, typer.Option("--query", help="Ask read-only: hold nothing, and skip events.")
    ] = False,
    speed: Annotated[
        float | None,
        typer.Option(help="Keep to the lines' times, this many times as fast; 1 is real time."),
    ] = None,
    as_json: JsonFlag = False,
) -> Exit:
    """Publish a stream of requests and events in order, and show the answers."""
    if speed is not None and not speed > 0:
        raise InvalidInputError("must be above 0", "--speed")
    # Send one at a time over HTTP, because concurrent requests may be served in any order.
    window = asyncio.Semaphore(_IN_FLIGHT if servers.broker else 1)
    answers: asyncio.Queue[asyncio.Task[Json]] = asyncio.Queue()
    statuses: set[Exit] = set()

    async def publish(client: Client) -> None:
        previous = None
        async for line in _lines(file, speed):
            if query and line.kind == "event":
                complain(f"{file}:{line.number}: skipping an event, as queries change nothing")
                continue
            if line.kind != previous:
                await answers.join()  # Keep the order: requests and events use separate queues.
            previous = line.kind
            await window.acquire()
            lane: Lane = "query" if query else line.kind
            answers.put_nowait(asyncio.create_task(_answer(client, lane, line, scope.scope)))
        await answers.join()

    async def show() -> None:
        while True:
            answer = await (await answers.get())
            print_result(answer, as_json=as_json)
            sys.stdout.flush()
            statuses.add(exit_for(answer["outcome"]))
            window.release()
            answers.task_done()

    await _warn_if_stale(servers, api, scope)
    async with open_client(servers, api, scope, producer_settings) as client:
        try:
            await race(publish(client), show())
        finally:
            left = [answers.get_nowait() for _ in range(answers.qsize())]
            for task in left:
                task.cancel()
            await asyncio.gather(*left, return_exceptions=True)
    if not statuses:
        raise InvalidInputError(f"{file}: holds no messages")
    return max(statuses)


async def _warn_if_stale(servers: ServerSettings, api: ApiSettings, scope: ScopeSettings) -> None:
    if not servers.broker:  # With the broker, the answer would need a copy of the whole state.
        async with open_api(servers, api, scope):
            pass  # Opening it prints the warnings.


async def _lines(file: Path, speed: float | None) -> AsyncIterator[Line]:
    """Yield the stream's lines. Reading happens in a thread, as standard input may block."""
    lines, offset = read_stream(file), None
    while line := await asyncio.to_thread(next, lines, None):
        if speed and line.at is not None:
            # Measure from the first line, so that slow answers cause no drift.
            offset = time.monotonic() - line.at / speed if offset is None else offset
            await asyncio.sleep(offset + line.at / speed - time.monotonic())
        yield line


async def _answer(client: Client, lane: Lane, line: Line, scope: str) -> Json:
    # Do not send a line that is not JSON, because its secrets cannot be removed.
    if line.error:
        refused = located(rejection(line.error, None), line.number)
        return dump_preview(refused, scope, line.id, time.time())
    answer: Json = orjson.loads(await client.call(lane, line.body, message_id=line.id))
    return answer
