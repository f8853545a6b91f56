"""Routes for captures and what-if questions. None of them changes anything."""

import asyncio
import itertools
from collections.abc import Iterator
from typing import Annotated

import orjson
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from moorage.model.analysis.drain import Question, read_labels
from moorage.services.admin.capture import Start, capture_page, capture_start
from moorage.services.admin.drain import live_drain
from moorage.web.context import CurrentContext, json_response
from moorage.web.visualiser.pages import page, page_router
from moorage.wire.fields import Json
from moorage.wire.results.drain import dump_plan

_api = APIRouter(prefix="/api/v1", tags=["what-if"])
_pages = page_router()
_LINES_PER_CHUNK = 500

Moment = Query(max_length=64, description="RFC 3339, now, or a time ago such as 24h.")


async def _lock(request: Request) -> asyncio.Lock:
    """The lock that runs these requests one at a time, because each builds a whole state."""
    if not hasattr(request.app.state, "what_if_lock"):
        request.app.state.what_if_lock = asyncio.Lock()
    lock: asyncio.Lock = request.app.state.what_if_lock
    return lock


WhatIfLock = Annotated[asyncio.Lock, Depends(_lock)]


async def _drain(
    web: CurrentContext,
    lock: WhatIfLock,
    *,
    host: Annotated[list[str] | None, Query()] = None,
    zone: str = "",
    label: Annotated[list[str] | None, Query(description="key=value")] = None,
    lost: bool = False,
    any_zone: bool = False,
    pipeline: str = "",
) -> Json:
    question = Question(tuple(host or ()), zone, read_labels(label or ()), lost, any_zone, pipeline)
    async with lock:
        return await asyncio.to_thread(dump_plan, await live_drain(web.process, question))


Drained = Annotated[Json, Depends(_drain)]


@_api.get("/drain")
async def drain(plan: Drained) -> Response:
    """Report whether the hosts can be emptied or, with `lost`, can fail."""
    return json_response(plan)


@_pages.get("/drain")
async def drain_page(web: CurrentContext, plan: Drained) -> Response:
    return await page(web, "drain_plan.html", plan=plan)


@_api.get("/capture/start")
async def start_of_capture(
    web: CurrentContext,
    lock: WhatIfLock,
    since: Annotated[str | None, Moment] = None,
    until: Annotated[str, Moment] = "now",
) -> Response:
    """Return the starting state's lines, and the `after` and `until` for the next call."""
    async with lock:
        start = await capture_start(web.process, since, until)
    return StreamingResponse(_chunks(start), media_type="application/json")


def _chunks(start: Start) -> Iterator[bytes]:
    head = {"after": start.after, "until": start.until, "shortened": start.shortened}
    opening = orjson.dumps(head)[:-1] + b',"lines":['
    while some := list(itertools.islice(start.lines, _LINES_PER_CHUNK)):
        yield opening + orjson.dumps(some)[1:-1]
        opening = b","
    yield b"]}"


@_api.get("/capture/lines")
async def lines_of_capture(
    web: CurrentContext,
    after: Annotated[int, Query(ge=0, lt=2**62)],
    until: Annotated[float | None, Query(description="Seconds since the epoch.")] = None,
) -> Response:
    """Return the next lines, or 410 if their journal entries are no longer kept."""
    found = await capture_page(web.process, after, until)
    return json_response(found._asdict() | {"lines": list(map(orjson.Fragment, found.lines))})


router = APIRouter()
router.include_router(_api)
router.include_router(_pages)
