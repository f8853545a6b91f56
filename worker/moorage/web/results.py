"""Following results, and catching up from a snapshot and the journal."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack
from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from moorage.client.transport import Published
from moorage.core.differences import slices
from moorage.model.errors import UnavailableError
from moorage.model.objects import Object
from moorage.web.context import CurrentContext, json_response
from moorage.web.visualiser.scopes import CurrentScopes, Scopes
from moorage.wire import FORMAT_VERSION
from moorage.wire.objects import dump_object

router = APIRouter(prefix="/api/v1", tags=["results"])

_TICK_SECONDS = 0.5
_TICKS_PER_KEEPALIVE = 20


class _Subscription(StreamingResponse):
    """Closes its subscription however the response ends."""

    def __init__(self, events: AsyncIterator[bytes], resources: AsyncExitStack) -> None:
        headers = {"cache-control": "no-store", "x-accel-buffering": "no"}
        super().__init__(events, headers=headers, media_type="text/event-stream")
        self._resources = resources

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._resources:
            await super().__call__(scope, receive, send)


@router.get("/results")
async def results(
    web: CurrentContext,
    scopes: CurrentScopes,
    topic: Annotated[list[str] | None, Query(max_length=20)] = None,
) -> Response:
    """Server-sent events. Each caller has a queue of its own, so a slow one delays nobody."""
    resources = AsyncExitStack()
    patterns = [pattern[:200] for pattern in topic or ["#"] if pattern.isascii()]
    live = await resources.enter_async_context(web.transport.subscribe(patterns))
    return _Subscription(_events(live, scopes, web.closing), resources)


async def _events(
    live: AsyncIterator[Published], scopes: Scopes, closing: asyncio.Event
) -> AsyncIterator[bytes]:
    yield b": subscribed\n\n"
    waiting, idle = asyncio.ensure_future(anext(live)), 0
    try:
        while not closing.is_set():
            if (await asyncio.wait([waiting], timeout=_TICK_SECONDS))[0]:
                topic, fields = waiting.result()
                waiting = asyncio.ensure_future(anext(live))
                word = "".join(filter(str.isprintable, topic)).encode()
                if scopes.is_visible(str(fields.get("scope"))):
                    yield b": topic %b\ndata: %b\n\n" % (word, orjson.dumps(fields))
            elif (idle := idle + 1) % _TICKS_PER_KEEPALIVE == 0:
                yield b":\n\n"
    except UnavailableError:
        return  # The caller reconnects, and fills the gap from the journal.
    finally:
        waiting.cancel()


@router.get("/journal")
async def journal(
    web: CurrentContext,
    after: Annotated[int, Query(ge=0, lt=2**62)] = 0,
    limit: Annotated[int, Query(ge=1, le=5_000)] = 1_000,
) -> Response:
    """The results after a `seq`, as they were published. 410 if those are no longer kept."""
    await web.process.store.prepare()
    records = await web.process.store.journal.read(after, limit)
    entries = [{"topic": one.topic, "result": orjson.Fragment(one.body)} for one in records]
    return json_response({"scope": web.process.scope, "entries": entries})


@router.get("/snapshot")
async def snapshot(web: CurrentContext) -> Response:
    """Every object as of one `seq`, as a Kubernetes List."""
    async with web.process.replica.current() as state:
        head = {"version": FORMAT_VERSION, "kind": "List", "scope": state.scope, "seq": state.seq}
        objects = list(state)
    return StreamingResponse(_listed(head, objects), media_type="application/json")


def _listed(head: dict[str, object], objects: Sequence[Object]) -> Iterator[bytes]:
    yield orjson.dumps(head)[:-1] + b',"items":['
    for number, some in enumerate(slices(objects)):
        yield b"," * (number > 0) + orjson.dumps(list(map(dump_object, some)))[1:-1]
    yield b"]}"
