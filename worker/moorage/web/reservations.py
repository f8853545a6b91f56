"""The API and the page for the ledger's reservations, commitments and quotas."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from string import digits
from typing import Annotated

from fastapi import APIRouter, Query, Response

from moorage.engine.names import names_in_reservations, names_of, project_id, server_id
from moorage.model.inventory.cluster import Node
from moorage.model.ledger.reservation import HOLD, Reservation, Slot
from moorage.model.objects import Object
from moorage.web.context import CurrentContext, json_response
from moorage.web.visualiser.pages import page, page_router
from moorage.wire.objects import dump_object

router = APIRouter()
_api = APIRouter(prefix="/api/v1", tags=["reservations"])
_pages = page_router()
_ROWS = 100


@_api.get("/reservations")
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
        chosen = list(_chosen(state.reservations.values(), host, instance, project, commitment))
        names = names_in_reservations(state, chosen)
        is_known = not host or chosen or state.expects(host) or state.get(Node.kind, host)
        complaint = None if is_known else state.fleet.names.complaint(host)
    return await _listed(now, chosen, names=names, unknown_host=complaint)


@_api.get("/commitments")
async def commitments(web: CurrentContext, project: str | None = None) -> Response:
    now = (await web.process.read_lease()).now
    async with web.process.replica.current() as state:
        project = project and project_id(state, project)
        chosen = [one for one in state.commitments.values() if project in {None, one.goal.project}]
        names = names_of(state, projects=(one.goal.project for one in chosen))
    return await _listed(now, chosen, names=names, project=project)


@_api.get("/quotas")
async def quotas(web: CurrentContext, project: str | None = None) -> Response:
    now = (await web.process.read_lease()).now
    async with web.process.replica.current() as state:
        project = project and project_id(state, project)
        chosen = [one for one in state.quotas.values() if project in {None, one.project}]
        names = names_of(state, projects=(one.project for one in chosen))
    return await _listed(now, chosen, names=names)


@_api.get("/deschedulings")
async def deschedulings(web: CurrentContext) -> Response:
    now = (await web.process.read_lease()).now
    async with web.process.replica.current() as state:
        everything, names = list(state.deschedulings.values()), names_of(state, state.deschedulings)
    return await _listed(now, everything, names=names)


@_pages.get("/reservations")
async def reservations_page(
    web: CurrentContext,
    host: str = "",
    project: str = "",
    commitment: str = "",
    start: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    async with web.process.replica.current() as state:
        host = host and state.fleet.names.spelling(host)
        project = project and project_id(state, project)
        everything = list(state.reservations.values())
        owners = {*state.index.commitments_of.buckets, *state.index.quotas_of.buckets}
        names = names_in_reservations(state, everything) | names_of(state, projects=owners)
        all_commitments, all_quotas = (
            sorted(state.commitments.items()),
            sorted(state.quotas.items()),
        )
    slots = [one for one in everything if isinstance(one, Slot)]
    chosen = _chosen(everything, host or None, None, project or None, commitment or None)
    tables: dict[str, Sequence[Object]] = {
        "commitments": [
            one
            for _, one in all_commitments
            if not host and project in {"", one.goal.project} and commitment in {"", one.uuid}
        ],
        "quotas": [
            one
            for _, one in all_quotas
            if not (host or commitment) and project in {"", one.project}
        ],
        "reservations": sorted(chosen, key=_page_order),
    }
    return await page(
        web,
        "reservations.html",
        query={"host": host, "project": project, "commitment": commitment},
        names=names,
        start=start,
        rows=_ROWS,
        counts={name: len(rows) for name, rows in tables.items()},
        slot_counts=Counter(slot.commitment for slot in slots),
        placed_counts=Counter(slot.commitment for slot in slots if slot.hosts),
        **{name: rows[start : start + _ROWS] for name, rows in tables.items()},
    )


def _page_order(one: Reservation) -> tuple[object, ...]:
    """Sort unplaced reservations first, then holds, failover reservations and slots.

    Numbers in names sort by value, so slot 2 comes before slot 10.
    """
    kind = (isinstance(one, Slot), one.type != HOLD)
    return bool(one.hosts), kind, one.name.rstrip(digits), len(one.name), one.name


async def _listed(now: float, objects: Iterable[Object], **more: object) -> Response:
    items = await asyncio.to_thread(
        lambda: [dump_object(obj) for obj in sorted(objects, key=lambda obj: obj.name)]
    )
    return json_response({"now": now, "items": items, **more})


def _chosen(
    everything: Iterable[Reservation],
    host: str | None,
    instance: str | None,
    project: str | None,
    commitment: str | None,
) -> Iterable[Reservation]:
    return (
        reservation
        for reservation in everything
        if (host is None or host in {reservation.target_host, *reservation.hosts} - {""})
        and (instance is None or instance in reservation.instances)
        and project in {None, getattr(reservation, "project", "")}
        and commitment in {None, getattr(reservation, "commitment", "")}
    )


router.include_router(_api)
router.include_router(_pages)
