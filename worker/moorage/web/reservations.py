"""The API for the ledger's reservations, commitments and quotas."""

import asyncio
from collections.abc import Iterable

from fastapi import APIRouter, Response

from moorage.engine.names import names_in_reservations, names_of, project_id, server_id
from moorage.model.inventory.cluster import Node
from moorage.model.objects import Object
from moorage.reservations.listing import reservations_of
from moorage.web.context import CurrentContext, json_response
from moorage.wire.objects import dump_object

router = APIRouter(prefix="/api/v1", tags=["reservations"])


@router.get("/reservations")
async def reservations(
    web: CurrentContext,
    host: str | None = None,
    instance: str | None = None,
    project: str | None = None,
    commitment: str | None = None,
) -> Response:
    now = (await web.process.read_lease()).now
    async with web.process.replica.current() as state:
        host = host and state.fleet.names.spelling(host)
        instance = instance and server_id(state, instance)
        project = project and project_id(state, project)
        chosen = reservations_of(state, host, instance, project, commitment)
        names = names_in_reservations(state, chosen)
        is_known = not host or chosen or state.expects(host) or state.get(Node.kind, host)
        complaint = None if is_known else state.fleet.names.complaint(host)
    return await _listed(now, chosen, names=names, unknown_host=complaint)


@router.get("/commitments")
async def commitments(web: CurrentContext, project: str | None = None) -> Response:
    now = (await web.process.read_lease()).now
    async with web.process.replica.current() as state:
        project = project and project_id(state, project)
        chosen = [one for one in state.commitments.values() if project in {None, one.goal.project}]
        names = names_of(state, projects=(one.goal.project for one in chosen))
    return await _listed(now, chosen, names=names, project=project)


@router.get("/quotas")
async def quotas(web: CurrentContext, project: str | None = None) -> Response:
    now = (await web.process.read_lease()).now
    async with web.process.replica.current() as state:
        project = project and project_id(state, project)
        chosen = [one for one in state.quotas.values() if project in {None, one.project}]
        names = names_of(state, projects=(one.project for one in chosen))
    return await _listed(now, chosen, names=names)


@router.get("/deschedulings")
async def deschedulings(web: CurrentContext) -> Response:
    now = (await web.process.read_lease()).now
    async with web.process.replica.current() as state:
        everything, names = list(state.deschedulings.values()), names_of(state, state.deschedulings)
    return await _listed(now, everything, names=names)


async def _listed(now: float, objects: Iterable[Object], **more: object) -> Response:
    items = await asyncio.to_thread(
        lambda: [dump_object(obj) for obj in sorted(objects, key=lambda obj: obj.name)]
    )
    return json_response({"now": now, "items": items, **more})
