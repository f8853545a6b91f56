"""Answers "how many more fit?" for the CLI and the web page, for any flavor."""

from dataclasses import replace

from moorage.engine.inventory import inventory_fault
from moorage.engine.state import State
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.flavor_group import group_of
from moorage.model.ledger.capacity import GroupCapacity
from moorage.model.text import unknown_text
from moorage.reservations.capacity.records import group_records, ungrouped_records, zones_of


def survey(
    state: State,
    now: float,
    flavor: str | None = None,
    zone: str | None = None,
    vcpus: int | None = None,
    memory_mb: int | None = None,
) -> list[GroupCapacity]:
    """Compute capacity records now. A bare size is treated as a flavor without extra specs."""
    if fault := inventory_fault(state, now):
        raise UnavailableError(fault)
    if zone is not None and zone not in zones_of(state):
        raise InvalidInputError(unknown_text("zone", zone, zones_of(state)))
    if vcpus or memory_mb:
        if flavor or not (vcpus and memory_mb):
            raise InvalidInputError("give either a flavor, or both vcpus and memory_mb")
        records = ungrouped_records(state, now, [Flavor(f"{vcpus}x{memory_mb}", vcpus, memory_mb)])
    elif flavor is not None:
        records = _of_flavor(state, now, flavor)
    else:
        records = [*group_records(state, now), *ungrouped_records(state, now)]
    chosen = [record for record in records if zone in {None, record.zone}]
    return sorted(chosen, key=lambda record: (not record.group, record.group, record.zone))


def _of_flavor(state: State, now: float, name: str) -> list[GroupCapacity]:
    flavor = state.flavors.get(name)
    if flavor is None:
        raise InvalidInputError(unknown_text("flavor", name, state.flavors))
    if not group_of(flavor):
        return ungrouped_records(state, now, [flavor])
    return [
        replace(record, flavors=tuple(one for one in record.flavors if one.flavor == name))
        for record in group_records(state, now)
        if record.group == group_of(flavor)
    ]
