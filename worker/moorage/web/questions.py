"""The parameters of a drain or a rebalancing, which the API and the pages share."""

import asyncio
from dataclasses import replace
from typing import Annotated

from fastapi import Depends, Query, Request

from moorage.model.analysis import moves
from moorage.model.analysis.moves import Goal, Question
from moorage.wire import limits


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
    asked: Asked,
    *,
    host: Names = None,
    lost: bool = False,
    force: bool = False,
    max_extra_moves: MoveCount = moves.DEFAULT_EXTRA_MOVES,
) -> Question:
    hosts = tuple(host or ())
    return replace(asked, hosts=hosts, lost=lost, force=force, max_moves=max_extra_moves)


async def _rebalance(
    asked: Asked,
    *,
    goal: Goal,
    flavor: str = "",
    count: Annotated[int, Query(ge=0, le=limits.COUNT)] = 0,
    by_telemetry: bool = False,
    max_moves: MoveCount = moves.DEFAULT_MAX_MOVES,
) -> Question:
    question = replace(
        asked, goal=goal, flavor=flavor, count=count, by_telemetry=by_telemetry, max_moves=max_moves
    )
    moves.check_goal(question)
    return question


DrainQuestion = Annotated[Question, Depends(_drain)]
RebalanceQuestion = Annotated[Question, Depends(_rebalance)]
