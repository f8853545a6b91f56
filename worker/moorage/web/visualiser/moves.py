"""The pages that plan a drain or a rebalancing. They change nothing."""

import asyncio
import secrets
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import orjson
from fastapi import Query, Response

from moorage.model.analysis.moves import (
    DEFAULT_MAX_MOVES,
    REBALANCING,
    Goal,
    Method,
    Move,
    Question,
    check_goal,
)
from moorage.model.errors import InvalidInputError
from moorage.model.migration import Limits, MigrationPlan, planned_moves
from moorage.model.proposals import SubmitPlan
from moorage.model.text import natural
from moorage.services.admin.planning import live_drain, live_rebalance
from moorage.web.context import CurrentContext, FormBody, WebContext
from moorage.web.questions import DrainQuestion, MoveCount, WhatIfLock
from moorage.web.visualiser.pages import page, page_router
from moorage.web.visualiser.queries import Word
from moorage.wire.events.proposals import dump_proposal
from moorage.wire.results.drain import dump_plan
from moorage.wire.results.rebalance import dump_rebalancing

router = page_router()


class Submission(NamedTuple):
    event: str  # It would carry the plan out. The page keeps it, so what is seen is what runs.
    vms: int


@router.get("/drain")
async def drain(web: CurrentContext, lock: WhatIfLock, question: DrainQuestion) -> Response:
    return await _drain_page(web, lock, question)


@router.post("/drain")
async def drain_chosen(web: CurrentContext, lock: WhatIfLock, form: FormBody) -> Response:
    """The hosts that were chosen on the map may be too many for an address."""
    if "host" not in form:
        raise InvalidInputError("Choose at least one host on the map.")
    question = Question(tuple(form["host"]), lost=form.get("lost") == ["true"])
    return await _drain_page(web, lock, question)


@router.get("/rebalance")
async def rebalance(
    web: CurrentContext,
    lock: WhatIfLock,
    *,
    goal: Annotated[Goal | None, Query()] = None,
    flavor: Word = "",
    zone: Word = "",
    max_moves: MoveCount = DEFAULT_MAX_MOVES,
) -> Response:
    async with web.process.replica.current() as state:
        flavors = sorted(state.flavors, key=natural)
        zones = sorted(state.fleet.facets.values("zone"), key=natural)
    context: dict[str, Any] = {"goals": REBALANCING, "flavors": flavors, "zones": zones}
    context |= {"plan": None, "problem": None}
    question = Question(zone=zone, goal=goal or Goal.EVEN, flavor=flavor, max_moves=max_moves)
    try:
        if goal:
            check_goal(question)
            async with lock:
                plan = await live_rebalance(web.process, question)
            context["plan"] = await asyncio.to_thread(dump_rebalancing, plan)
            context["changes"] = plan.changes
            context["submission"] = plan.moves and _submission(question, plan.moves)
    except InvalidInputError as invalid:
        context["problem"] = str(invalid)
    status = 400 if context["problem"] else 200
    return await page(web, "rebalance.html", status, question=question, **context)


async def _drain_page(web: WebContext, lock: asyncio.Lock, question: Question) -> Response:
    async with lock:
        plan = await live_drain(web.process, question)
    is_forced = any(move.method == Method.FORCED for move in plan.moves)
    chosen = replace(question, hosts=tuple(plan.hosts), zone="", labels={}, force=False)
    is_offered = plan.fits and not (question.lost or is_forced)
    return await page(
        web,
        "drain_plan.html",
        plan=await asyncio.to_thread(dump_plan, plan),
        changes=plan.changes,
        submission=is_offered and _submission(chosen, plan.moves),
    )


def _submission(question: Question, moves: list[Move]) -> Submission:
    plan = MigrationPlan(f"{question.goal}-{secrets.token_hex(3)}", question, Limits())
    event = SubmitPlan(plan, planned_moves(moves))
    return Submission(orjson.dumps(dump_proposal(event)).decode(), len(event.moves))
