"""What an operator asks of a running scope."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from moorage.broker import topology
from moorage.services.dead_letters import DeadLetters
from moorage.services.status import scope_status
from moorage.web.context import CurrentSite, Site, json_response

router = APIRouter(prefix="/api/v1", tags=["operations"])

Ids = Annotated[list[str] | None, Query(alias="id", description="All of them if absent.")]


def _dead(site: Site) -> DeadLetters:
    return DeadLetters(site.node.broker, site.node.scope)


@router.get("/status")
async def status(site: CurrentSite) -> Response:
    return json_response(await scope_status(site.node))


@router.get("/dead")
async def dead_letters(
    site: CurrentSite, limit: Annotated[int, Query(ge=1)] = topology.DEAD_LETTERS
) -> Response:
    return json_response({"items": await _dead(site).look(limit)})


@router.post("/dead/retry")
async def retry_dead_letters(site: CurrentSite, ids: Ids = None) -> Response:
    return json_response({"items": await _dead(site).retry(ids)})


@router.post("/dead/purge")
async def purge_dead_letters(site: CurrentSite, ids: Ids = None) -> Response:
    return json_response({"items": await _dead(site).purge(ids)})
