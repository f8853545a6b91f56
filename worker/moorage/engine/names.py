"""The names that people know servers, projects and aggregates by."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from moorage.engine.indexed_state import IndexedState
from moorage.model.analysis.moves import Move
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.names import PROJECT_NAMES, UNPLACED_SERVERS, names_in
from moorage.model.ledger.reservation import Reservation
from moorage.model.text import list_text, named

_UUID = re.compile(r"[0-9a-f-]{36}")


def names_of(
    world: IndexedState, servers: Iterable[str] = (), projects: Iterable[str] = ()
) -> dict[str, str]:
    """By id, the names that the inventory has."""
    known = project_names(world)
    names = {project: known.get(project) for project in projects}
    names |= {server: _server_name(world, server) for server in servers}
    return {key: name for key, name in names.items() if name and name != key}


def names_in_moves(world: IndexedState, moves: Collection[Move]) -> dict[str, str]:
    return names_of(world, (move.name for move in moves), (move.project for move in moves))


def names_in_reservations(
    world: IndexedState, reservations: Collection[Reservation]
) -> dict[str, str]:
    servers = (server for one in reservations for server in one.instances)
    return names_of(world, servers, (getattr(one, "project", "") for one in reservations))


def names_in_decisions(world: IndexedState, decisions: Iterable[Any]) -> dict[str, str]:
    """Takes them as they are published."""
    requests = [decision["request"] for decision in decisions]
    servers, projects = (
        [one.get(key) or "" for one in requests] for key in ("instance", "project")
    )
    return names_of(world, servers, projects)


def aggregate_text(world: IndexedState, uuid: str) -> str:
    return named(uuid, _aggregate_names(world, uuid))


def aggregate_ids(world: IndexedState, words: Iterable[str]) -> dict[str, str]:
    """The UUID for each of these words that is an aggregate's name."""
    facets = world.fleet.facets
    names = {one for one in words if not (_UUID.fullmatch(one) or facets.hosts(("aggregate", one)))}
    uuids = sorted(facets.values("aggregate")) if names else ()
    return {
        name: uuid
        for uuid in uuids
        if (name := _aggregate_names(world, uuid).get(uuid, "")) in names
    }


def server_id(world: IndexedState, name: str) -> str:
    """The id of the server of this name. Any other word is taken for an id."""
    index = world.index
    if name in world.vms or name in index.listed_on or name in index.holds_of.buckets:
        return name
    return _only("server", name, server_names(world))


def project_id(world: IndexedState, name: str) -> str:
    """The id of the project of this name. Any other word is taken for an id."""
    known = project_names(world)
    return name if name in known else _only("project", name, known.items())


def project_names(world: IndexedState) -> Mapping[str, str]:
    return _listed(world, PROJECT_NAMES)


def server_names(world: IndexedState) -> Iterator[tuple[str, str]]:
    """Each id with its name."""
    yield from ((vm.name, vm.display_name) for vm in world.vms.values() if vm.display_name)
    for host in world.hosts.values():
        yield from (pair for pair in host.names.items() if pair[0] in host.instances)
    yield from _listed(world, UNPLACED_SERVERS).items()


def _aggregate_names(world: IndexedState, uuid: str) -> Mapping[str, str]:
    members = world.fleet.facets.hosts(("aggregate", uuid))
    return world.hosts[min(members)].names if members else {}


def _server_name(world: IndexedState, server: str) -> str | None:
    if (vm := world.vms.get(server)) and vm.display_name:
        return vm.display_name
    listed = (world.hosts[host].names.get(server) for host in world.index.listed_on.get(server, ()))
    return next(filter(None, listed), None) or _listed(world, UNPLACED_SERVERS).get(server)


def _listed(world: IndexedState, name: str) -> Mapping[str, str]:
    knowledge = world.knowledge.get(name)
    return world.derived(knowledge, "names", lambda: names_in(knowledge)) if knowledge else {}


def _only(noun: str, name: str, named: Iterable[tuple[str, str]]) -> str:
    folded = name.casefold()
    alike = {key: one for key, one in named if one.casefold() == folded}
    found = [key for key in alike if alike[key] == name] or list(alike)
    if len(found) > 1:
        raise InvalidInputError(
            f"{len(found):,} {noun}s are named '{name}'; give an id: {list_text(found, 10)}"
        )
    return found[0] if found else name
