"""The API and the page for the ledger's reservations, commitments and quotas."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from string import digits
from typing import Annotated

from fastapi import APIRouter, Query, Response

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
        everything = list(state.reservations.values())
    return await _listed(now, _chosen(everything, host, instance, project, commitment))


@_api.get("/commitments")
async def commitments(web: CurrentContext, project: str | None = None) -> Response:
    now = (await web.process.read_lease()).now
    async with web.process.replica.current() as state:
        everything = list(state.commitments.values())
    return await _listed(now, (one for one in everything if project in {None, one.goal.project}))


@_api.get("/quotas")
async def quotas(web: CurrentContext, project: str | None = None) -> Response:
    now = (await web.process.read_lease()).now
    async with web.process.replica.current() as state:
        everything = list(state.quotas.values())
    return await _listed(now, (one for one in everything if project in {None, one.project}))


@_api.get("/deschedulings")
async def deschedulings(web: CurrentContext) -> Response:
    now = (await web.process.read_lease()).now
    async with web.process.replica.current() as state:
        everything = list(state.deschedulings.values())
    return await _listed(now, everything)


@_pages.get("/reservations")
async def reservations_page(
    web: CurrentContext,
    host: str = "",
    project: str = "",
    commitment: str = "",
    start: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    async with web.process.replica.current() as state:
        everything = list(state.reservations.values())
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


async def _listed(now: float, objects: Iterable[Object]) -> Response:
    items = await asyncio.to_thread(
        lambda: [dump_object(obj) for obj in sorted(objects, key=lambda obj: obj.name)]
    )
    return json_response({"now": now, "items": items})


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
