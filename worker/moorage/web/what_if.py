"""Routes for captures and what-if questions. None of them changes anything."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import orjson
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from moorage.core.differences import slices
from moorage.core.moves.selection import chosen_hosts
from moorage.model.analysis import moves
from moorage.model.analysis.moves import Goal, Question
from moorage.services.admin.capture import Start, capture_page, capture_start
from moorage.services.admin.planning import live_drain, live_rebalance
from moorage.web.context import CurrentContext, json_response
from moorage.web.visualiser.pages import page, page_router
from moorage.wire import limits
from moorage.wire.fields import Json
from moorage.wire.results.drain import dump_plan
from moorage.wire.results.rebalance import dump_rebalancing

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


Names = Annotated[list[str] | None, Query()]


async def _question(  # noqa: PLR0913 - They are the query's parameters.
    *,
    zone: str = "",
    label: Annotated[list[str] | None, Query(description="key=value")] = None,
    any_zone: bool = False,
    pipeline: str = "",
    cold: bool = False,
    time_limit: Annotated[float, Query(gt=0, le=moves.MAX_TIME_LIMIT)] = moves.DEFAULT_TIME_LIMIT,
    never_move_vm: Names = None,
    never_move_project: Names = None,
    never_move_flavor: Names = None,
) -> Question:
    marks = never_move_vm, never_move_project, never_move_flavor
    return Question(
        zone=zone,
        labels=moves.read_labels(label or ()),
        any_zone=any_zone,
        pipeline=pipeline,
        cold=cold,
        never_move=moves.NeverMove(*(tuple(names or ()) for names in marks)),
        time_limit=time_limit,
    )


Asked = Annotated[Question, Depends(_question)]
MoveCount = Annotated[int, Query(ge=0, le=moves.MAX_MOVES)]


async def _drain(
    web: CurrentContext,
    lock: WhatIfLock,
    asked: Asked,
    *,
    host: Names = None,
    lost: bool = False,
    force: bool = False,
    max_extra_moves: MoveCount = moves.DEFAULT_EXTRA_MOVES,
) -> Json:
    question = replace(
        asked, hosts=tuple(host or ()), lost=lost, force=force, max_moves=max_extra_moves
    )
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


@_api.get("/rebalance")
async def rebalance(
    web: CurrentContext,
    lock: WhatIfLock,
    asked: Asked,
    *,
    goal: Goal,
    flavor: str = "",
    count: Annotated[int, Query(ge=0, le=limits.COUNT)] = 0,
    by_telemetry: bool = False,
    max_moves: MoveCount = moves.DEFAULT_MAX_MOVES,
) -> Response:
    """Plan the fewest moves for a goal."""
    question = replace(
        asked, goal=goal, flavor=flavor, count=count, by_telemetry=by_telemetry, max_moves=max_moves
    )
    moves.check_goal(question)
    async with lock:
        plan = await live_rebalance(web.process, question)
    return json_response(await asyncio.to_thread(dump_rebalancing, plan))


@_api.get("/hosts")
async def hosts(
    web: CurrentContext, host: Names = None, zone: str = "", label: Names = None
) -> Response:
    """Return the names of the hosts that a drain with these parameters would be about."""
    question = Question(tuple(host or ()), zone, moves.read_labels(label or ()))
    now = (await web.process.read_lease()).now
    async with web.process.replica.current() as state:
        return json_response({"hosts": chosen_hosts(state, question, now)})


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
    for some in slices(start.lines, _LINES_PER_CHUNK):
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
