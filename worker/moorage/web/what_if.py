"""Routes for captures and what-if questions. None of them changes anything."""

import asyncio
from collections.abc import Iterator
from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from moorage.core.differences import slices
from moorage.core.moves.selection import chosen_hosts
from moorage.model.analysis import moves
from moorage.model.analysis.moves import Question
from moorage.services.admin.capture import Start, capture_page, capture_start
from moorage.services.admin.planning import live_drain, live_rebalance, with_freshness
from moorage.web.context import CurrentContext, json_response
from moorage.web.questions import DrainQuestion, Names, RebalanceQuestion, WhatIfLock
from moorage.wire.results.drain import dump_plan
from moorage.wire.results.rebalance import dump_rebalancing

router = APIRouter(prefix="/api/v1", tags=["what-if"])
_LINES_PER_CHUNK = 500

Moment = Query(max_length=64, description="RFC 3339, now, or a time ago such as 24h.")


@router.get("/drain")
async def drain(web: CurrentContext, lock: WhatIfLock, question: DrainQuestion) -> Response:
    """Report whether the hosts can be emptied or, with `lost`, can fail."""
    async with lock:
        plan = await with_freshness(web.process, await live_drain(web.process, question))
    return json_response(await asyncio.to_thread(dump_plan, plan))


@router.get("/rebalance")
async def rebalance(web: CurrentContext, lock: WhatIfLock, question: RebalanceQuestion) -> Response:
    """Plan the fewest moves for a goal."""
    async with lock:
        plan = await with_freshness(web.process, await live_rebalance(web.process, question))
    return json_response(await asyncio.to_thread(dump_rebalancing, plan))


@router.get("/hosts")
async def hosts(
    web: CurrentContext, host: Names = None, zone: str = "", label: Names = None
) -> Response:
    """Return the names of the hosts that a drain with these parameters would be about."""
    question = Question(tuple(host or ()), zone, moves.read_labels(label or ()))
    now = (await web.process.read_lease()).now
    async with web.process.replica.current() as state:
        return json_response({"hosts": chosen_hosts(state, question, now)})


@router.get("/capture/start")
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
    for some in slices(start.lines, _LINES_PER_CHUNK):
        yield opening + orjson.dumps(some)[1:-1]
        opening = b","
    yield b"]}"


@router.get("/capture/lines")
async def lines_of_capture(
    web: CurrentContext,
    after: Annotated[int, Query(ge=0, lt=2**62)],
    until: Annotated[float | None, Query(description="Seconds since the epoch.")] = None,
) -> Response:
    """Return the next lines, or 410 if their journal entries are no longer kept."""
    found = await capture_page(web.process, after, until)
    return json_response(found._asdict() | {"lines": list(map(orjson.Fragment, found.lines))})
