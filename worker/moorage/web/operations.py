"""The routes for a scope's status, its view of Nova, and dead letters."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from moorage.broker import topology
from moorage.services.admin.status import scope_status
from moorage.services.freshness import freshness
from moorage.services.nova.evidence import nova_evidence
from moorage.services.worker.dead_letters import DeadLetters
from moorage.web.context import CurrentContext, WebContext, json_response
from moorage.web.roles import CurrentCaller

router = APIRouter(prefix="/api/v1", tags=["operations"])

Ids = Annotated[list[str] | None, Query(alias="id", description="All of them if absent.")]


def _dead(web: WebContext, by: str = "") -> DeadLetters:
    return DeadLetters(web.process.broker, web.process.scope, by)


@router.get("/status")
async def status(web: CurrentContext) -> Response:
    return json_response(await scope_status(web.process))


@router.get("/inventory")
async def inventory(web: CurrentContext) -> Response:
    """How old the inventory is, and why it may be out of date."""
    return json_response((await freshness(web.process))._asdict())


@router.get("/nova")
async def nova(web: CurrentContext) -> Response:
    """Each host's usage, and a summary of what Nova has sent lately."""
    return json_response(await nova_evidence(web.process))


@router.get("/dead")
async def dead_letters(
    web: CurrentContext, limit: Annotated[int, Query(ge=1)] = topology.DEAD_LETTERS
) -> Response:
    return json_response({"items": await _dead(web).look(limit)})


@router.post("/dead/retry")
async def retry_dead_letters(web: CurrentContext, by: CurrentCaller, ids: Ids = None) -> Response:
    return json_response({"items": await _dead(web, by.name).retry(ids)})


@router.post("/dead/purge")
async def purge_dead_letters(web: CurrentContext, by: CurrentCaller, ids: Ids = None) -> Response:
    return json_response({"items": await _dead(web, by.name).purge(ids)})
