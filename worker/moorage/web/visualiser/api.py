"""Explanations and searches, as JSON."""

from typing import Annotated

import orjson
from fastapi import APIRouter, HTTPException, Query, Response

from moorage.web.context import JsonBody, json_response
from moorage.web.visualiser.queries import Filters, Word
from moorage.web.visualiser.refusals import Window
from moorage.web.visualiser.state import CurrentVisualiser
from moorage.wire.inbound import read_request

router = APIRouter(prefix="/api/v1", tags=["explanations"])


@router.get("/why")
async def why(
    visualiser: CurrentVisualiser, instance: Word, host: Word = "", *, fix: bool = False
) -> Response:
    """Explain a VM's newest decision, by its id or name, or a decision by id or request id."""
    record = await visualiser.explainer.find(instance)
    if record is None:
        raise HTTPException(404, await visualiser.explainer.nothing_kept(instance))
    return json_response(await visualiser.explainer.explain(record, host or None, fix=fix))


@router.post("/why")
async def why_now(visualiser: CurrentVisualiser, body: JsonBody, host: Word = "") -> Response:
    """Explain what a request would get now. Nothing is held or recorded."""
    return json_response(await visualiser.explainer.try_request(read_request(body), host or None))


@router.get("/decisions")
async def decisions(
    visualiser: CurrentVisualiser, filters: Annotated[Filters, Query()]
) -> Response:
    """Newest first. `behind` counts the newest journal entries that were not searched."""
    behind = await visualiser.explainer.catch_up()
    bodies = await visualiser.explainer.search(filters.search, filters.before, filters.limit)
    return json_response({"items": list(map(orjson.Fragment, bodies)), "behind": behind})


@router.get("/refusals")
async def refusals(visualiser: CurrentVisualiser, window: Window = "1h") -> Response:
    behind = await visualiser.explainer.catch_up()
    report = await visualiser.refusals.report(window, visualiser.web.process.clock.now())
    return json_response(report | {"behind": behind})
