"""The API and the page that say how many more VMs fit."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from moorage.engine.state import State
from moorage.model.ledger.capacity import GroupCapacity
from moorage.reservations.capacity.records import committed_amounts, zones_of
from moorage.reservations.capacity.survey import survey
from moorage.services.replica.working_copy import copy_of
from moorage.web.context import CurrentContext, json_response
from moorage.web.visualiser.pages import page, page_router
from moorage.web.visualiser.queries import Word
from moorage.wire import limits
from moorage.wire.objects import dump_object

router = APIRouter()
_pages = page_router()


@router.get("/api/v1/capacity", tags=["capacity"])
async def capacity(
    web: CurrentContext,
    flavor: str | None = None,
    zone: str | None = None,
    vcpus: Annotated[int | None, Query(ge=1, le=limits.VCPUS)] = None,
    memory_mb: Annotated[int | None, Query(ge=1, le=limits.MEMORY_MB)] = None,
) -> Response:
    """FlavorGroupCapacity objects, computed for this call. Flavors in no group have group ""."""
    now = round((await web.process.read_lease()).now, 3)
    records = await copy_of(web.process.replica).use(
        lambda state: survey(state, now, flavor, zone, vcpus, memory_mb)
    )
    return json_response({"now": now, "items": list(map(dump_object, records))})


@router.get("/api/v1/flavor-groups", tags=["capacity"])
async def flavor_groups(web: CurrentContext) -> Response:
    """List the zones and the flavor groups that can be committed, largest flavor first."""
    now = (await web.process.read_lease()).now
    async with web.process.replica.current() as state:
        groups, zones = state.flavor_groups(), zones_of(state)
    items = [{"name": one.name, "flavors": list(map(dump_object, one.flavors))} for one in groups]
    return json_response({"now": now, "items": items, "zones": zones})


@_pages.get("/capacity")
async def capacity_page(web: CurrentContext, zone: Word = "") -> Response:
    now = web.process.clock.now()

    def look(state: State) -> dict[str, object]:
        records: list[GroupCapacity] = survey(state, now, zone=zone or None)
        committed = {key: sum(amounts) for key, amounts in committed_amounts(state, now).items()}
        shown = {"records": records, "zones": zones_of(state), "flavors": dict(state.flavors)}
        return {**shown, "committed": committed}

    return await page(
        web, "capacity.html", zone=zone, **await copy_of(web.process.replica).use(look)
    )


router.include_router(_pages)
