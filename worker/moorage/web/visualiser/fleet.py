"""The fleet by zone, and the page of one host."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import orjson
from fastapi import Query, Response

from moorage.core.differences import slices
from moorage.core.explain.hardware import hardware_of
from moorage.core.explain.room import PARTS, Room, part_of, room_of
from moorage.engine.names import names_in_reservations, names_of
from moorage.engine.objects.free import blocks
from moorage.model.resources import Resources
from moorage.services.explain.explainer import LATEST
from moorage.services.replica.replica import Replica
from moorage.store.decisions import Search
from moorage.web.visualiser.pages import NotFoundError, page, page_router
from moorage.web.visualiser.queries import Word
from moorage.web.visualiser.state import CurrentVisualiser

router = page_router()

PAGE = 100
MAX_LISTED = 500
# In `up`, the leader waits for one slice at most.
_HOSTS_A_SLICE = 250
_DECISIONS_SHOWN = 10

Order = Literal["name", "fullest", "emptiest"]
_ORDERS: dict[Order, Callable[[Room], Any]] = {
    "name": lambda room: (not room.troubles, room.host.zone, room.host.name),
    "fullest": lambda room: (room.usable.memory, room.host.name),
    "emptiest": lambda room: (-room.usable.memory, room.host.name),
}


class Zone(NamedTuple):
    name: str
    hosts: int
    troubled: int
    capacity: Resources
    parts: dict[str, Resources]
    usable: Resources
    roomiest: Room


@router.get("/fleet")
async def fleet(
    visualiser: CurrentVisualiser,
    zone: Word = "",
    q: Word = "",
    order: Order = "name",
    start: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    rooms = await _rooms(visualiser.web.process.replica)

    def arrange() -> tuple[list[Zone], list[Room]]:
        wanted = q.lower()
        chosen = [r for r in rooms if zone in {"", r.host.zone} and wanted in r.host.name.lower()]
        return _zones(rooms), sorted(chosen, key=_ORDERS[order])

    zones, chosen = await asyncio.to_thread(arrange)
    return await page(
        visualiser.web,
        "fleet.html",
        zones=zones,
        rooms=chosen[start : start + PAGE],
        matching=len(chosen),
        query={"zone": zone, "q": q, "order": order},
        start=start,
        step=PAGE,
    )


@router.get("/hosts/{name:path}")
async def host_page(visualiser: CurrentVisualiser, name: Word) -> Response:
    async with visualiser.web.process.replica.current() as state:
        name = name if state.expects(name) else state.fleet.names.spelling(name)
        host = state.hosts.get(name)
        alike = None if host else state.fleet.names.nearest(name)
        room = host and room_of(state, host)
        hardware = host and hardware_of(state, host)
        claims = [(part_of(one), one, block) for one, block in blocks(state, name)]
        records = {vm: state.vms.get(vm) for vm in (host.instances if host else ())}
        records.update(state.index.vms_on[name])
        names = names_in_reservations(state, [one for _, one, _ in claims])
        projects = {*(vm.project for vm in records.values() if vm)}
        if host:
            names |= host.names
            projects |= host.tenants | host.allowed_projects
        names |= names_of(state, records, projects)
    await visualiser.explainer.catch_up()
    bodies = await visualiser.explainer.decisions.search(
        Search(host=name), LATEST, _DECISIONS_SHOWN
    )
    if not (host or claims or records or bodies):
        raise NotFoundError(
            f"The inventory of scope {visualiser.web.process.scope} has no host {name}."
            + f" Did you mean {alike}?" * bool(alike)
        )
    decisions = list(map(orjson.loads, bodies))
    claims.sort(key=lambda claim: (PARTS.index(claim[0]), -claim[2].memory, claim[1].name))
    return await page(
        visualiser.web,
        "host.html",
        host_name=name,
        room=room,
        hardware=hardware,
        claims=claims,
        vms=sorted(records.items()),
        named=_total([vm.size for vm in records.values() if vm and vm.size]),
        most=MAX_LISTED,
        decisions=decisions,
        names=names | await visualiser.explainer.names_in(decisions),
    )


async def _rooms(replica: Replica) -> list[Room]:
    async with replica.current() as state:
        names = list(state.hosts)
    rooms: list[Room] = []
    for some in slices(names, _HOSTS_A_SLICE):
        async with replica.lock:
            state = replica.state
            rooms += (room_of(state, state.hosts[name]) for name in some if name in state.hosts)
        await asyncio.sleep(0)
    return rooms


def _zones(rooms: Sequence[Room]) -> list[Zone]:
    by_zone: dict[str, list[Room]] = {}
    for room in rooms:
        by_zone.setdefault(room.host.zone, []).append(room)
    return [
        Zone(
            name,
            len(members),
            sum(bool(room.troubles) for room in members),
            _total([room.capacity for room in members]),
            {part: _total([room.parts[part] for room in members]) for part in PARTS},
            _total([room.usable for room in members]),
            max(members, key=lambda room: room.usable.memory),
        )
        for name, members in sorted(by_zone.items())
    ]


def _total(amounts: list[Resources]) -> Resources:
    return Resources(*map(sum, zip(*amounts, strict=True)))
