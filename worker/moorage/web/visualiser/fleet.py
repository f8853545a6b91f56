"""The fleet by zone, and the page of one host."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import orjson
from fastapi import Response

from moorage.core.differences import slices
from moorage.core.explain.hardware import hardware_of
from moorage.core.explain.room import PARTS, Room, part_of, room_of
from moorage.engine.names import names_in_reservations, names_of
from moorage.engine.objects.free import blocks
from moorage.model.resources import Amount, Resources
from moorage.model.text import natural
from moorage.services.deletions import deleted_among
from moorage.services.explain.explainer import LATEST
from moorage.services.replica.replica import Replica
from moorage.store.decisions import Search
from moorage.web.visualiser.pages import NotFoundError, page, page_router
from moorage.web.visualiser.queries import ROWS, Start, Word
from moorage.web.visualiser.state import CurrentVisualiser

router = page_router()

MAX_LISTED = 500
# In `up`, the leader waits for one slice at most.
_HOSTS_A_SLICE = 250
_DECISIONS_SHOWN = 10

Order = Literal["name", "fullest", "emptiest", "least_cpu", "most_cpu", "memory_share", "cpu_share"]
_ORDERS: dict[Order, tuple[str, Callable[[Room, Resources], Amount | float]]] = {
    "fullest": ("least free memory", lambda _, free: free.memory),
    "emptiest": ("most free memory", lambda _, free: -free.memory),
    "least_cpu": ("least free CPU", lambda _, free: free.cpu),
    "most_cpu": ("most free CPU", lambda _, free: -free.cpu),
    "memory_share": ("largest share of memory taken", lambda r, _: -_share(r, "memory")),
    "cpu_share": ("largest share of CPU taken", lambda r, _: -_share(r, "cpu")),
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
    start: Start = 0,
) -> Response:
    rooms = await _rooms(visualiser.web.process.replica)

    def arrange() -> tuple[list[Zone], list[Room]]:
        wanted = q.lower()
        chosen = [r for r in rooms if zone in {"", r.host.zone} and wanted in r.host.name.lower()]
        return _zones(rooms), sorted(chosen, key=lambda room: _place(room, order))

    zones, chosen = await asyncio.to_thread(arrange)
    return await page(
        visualiser.web,
        "fleet.html",
        zones=zones,
        rooms=chosen[start : start + ROWS],
        matching=len(chosen),
        query={"zone": zone, "q": q, "order": order},
        start=start,
        orders={name: label for name, (label, _) in _ORDERS.items()},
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
    if not (name and (host or claims or records or bodies)):
        raise NotFoundError(
            f"The inventory of scope {visualiser.web.process.scope} has no host {name}."
            + f" Did you mean {alike}?" * bool(alike)
        )
    decisions = list(map(orjson.loads, bodies))
    deleted = await deleted_among(visualiser.web.process, records)
    moved = {
        key: vm.host
        for key, vm in records.items()
        if vm and (vm.has_left or vm.host not in {"", name})
    }
    sizes = {key: vm.size_on(name) if vm.source else vm.size for key, vm in records.items() if vm}
    claims.sort(key=lambda claim: (PARTS.index(claim[0]), -claim[2].memory, claim[1].name))
    return await page(
        visualiser.web,
        "host.html",
        host_name=name,
        room=room,
        hardware=hardware,
        claims=claims,
        vms=sorted(records.items(), key=lambda pair: natural(names.get(pair[0], pair[0]))),
        deleted=deleted,
        moved=moved,
        sizes=sizes,
        named=_total(list(filter(None, sizes.values()))),
        most=MAX_LISTED,
        decisions=decisions,
        names=names | await visualiser.explainer.names_in(decisions),
    )


def _place(room: Room, order: Order) -> tuple[Any, ...]:
    """Sorts by the figure that the table shows, whether or not the host takes VMs."""
    name = natural(room.host.name)
    if order == "name":
        return not room.troubles, name
    return (
        (True, 0, name) if room.free is None else (False, _ORDERS[order][1](room, room.free), name)
    )


def _share(room: Room, resource: str) -> float:
    capacity = getattr(room.capacity, resource)
    return float(1 - getattr(room.free, resource) / capacity) if capacity else 1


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
        for name, members in sorted(by_zone.items(), key=lambda pair: natural(pair[0]))
    ]


def _total(amounts: list[Resources]) -> Resources:
    return Resources(*map(sum, zip(*amounts, strict=True)))
