"""The fleet as a heat map: one cell for each host, shaded by how much of a resource is taken."""

import math
from typing import Any, NamedTuple

from fastapi import Response

from moorage.core.explain.room import Use, resources_of, use_of
from moorage.engine.state import State
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.host import ZONE_LABEL, Host
from moorage.model.text import cpu_text, memory_text, natural, unknown_text
from moorage.services.replica.working_copy import copy_of
from moorage.web.context import CurrentContext
from moorage.web.visualiser.pages import page, page_router
from moorage.web.visualiser.queries import Word

router = page_router()

_LEVELS = 5


class Cell(NamedTuple):
    host: str
    classes: str
    text: str


class Group(NamedTuple):
    name: str
    cells: list[Cell]
    percent: int | None


@router.get("/map")
async def heat_map(
    web: CurrentContext, resource: Word = "memory", by: Word = "", zone: Word = ""
) -> Response:
    def look(state: State) -> dict[str, Any]:
        resources = resources_of(state)
        labels = sorted({key for one in state.hosts.values() for key in one.labels} - {ZONE_LABEL})
        if resource not in resources:
            raise InvalidInputError(unknown_text("resource", resource, resources))
        if by and by not in labels:
            raise InvalidInputError(unknown_text("label", by, labels))
        members: dict[str, list[Host]] = {}
        for host in map(state.hosts.__getitem__, sorted(state.hosts, key=natural)):
            if zone in {"", host.zone}:
                members.setdefault(host.labels.get(by or ZONE_LABEL, ""), []).append(host)
        names = sorted(members, key=lambda name: (not name, natural(name)))
        return {
            "groups": [_group(state, name, members[name], resource) for name in names],
            "resources": resources,
            "labels": labels,
            "zones": sorted(state.fleet.facets.values("zone"), key=natural),
        }

    shown = await copy_of(web.process.replica).use(look)
    return await page(web, "map.html", resource=resource, by=by, zone=zone, **shown)


def _group(state: State, name: str, hosts: list[Host], resource: str) -> Group:
    uses = [use_of(state, host, resource) for host in hosts]
    capacity = sum(use.capacity for use in uses)
    percent = round(100 * sum(use.taken for use in uses) / capacity) if capacity else None
    cells = [_cell(host, use, resource) for host, use in zip(hosts, uses, strict=True)]
    return Group(name, cells, percent)


def _cell(host: Host, use: Use, resource: str) -> Cell:
    if use.capacity:
        level = max(min(math.ceil(_LEVELS * use.share), _LEVELS), 1)
        free = max(use.capacity - use.taken, 0)
        amount = {"memory": memory_text, "cpu": cpu_text}.get(resource)
        classes = "over" if use.share > 1 else f"level{level}"
        text = f"{use.share:.0%} taken, {amount(free, up=False) if amount else f'{free:,}'} free"
    else:
        classes, text = "none", f"reports no {resource}"
    if host.faults:
        return Cell(host.name, f"{classes} down", f"{text}, takes no VMs")
    return Cell(host.name, classes, text)
