"""Giving the hosts and aggregates that a message names the inventory's spelling."""

from dataclasses import replace
from itertools import chain
from typing import Any

from moorage.engine.names import aggregate_ids
from moorage.engine.state import State
from moorage.model.domain import NOVA
from moorage.model.events import Claimed, Landed, Left, Released, ServiceChanged
from moorage.model.request import Request

_WITH_HOST = (Landed, Left, Claimed, Released, ServiceChanged)


def request_with_known_hosts(state: State, request: Request) -> Request:
    """The offered `hosts` stay as they are: the answer must name them as the caller does."""
    request = _with_aggregate_ids(state, request)
    destination, group, source = request.destination, request.group, request.source_host
    typed = {*request.ignore_hosts, *request.force_hosts, source, destination and destination.host}
    typed.update(group.hosts or () if group else ())
    found = {
        name: host
        for name in typed
        if name and name not in request.weights and not state.expects(name)
        if request.domain == NOVA.name and (host := state.fleet.names.find(name))
    }
    if not found:
        return request

    def spelt(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(found.get(name, name) for name in names)

    return replace(
        request,
        ignore_hosts=spelt(request.ignore_hosts),
        force_hosts=spelt(request.force_hosts),
        source_host=found.get(source, source),
        destination=destination and replace(destination, host=spelt((destination.host,))[0]),
        group=replace(group, hosts=spelt(group.hosts)) if group and group.hosts else group,
    )


def event_with_known_host(state: State, event: Any) -> Any:
    """Every scope gets Nova's events, so `c1.other.example` must not be taken for our `c1`."""
    if not isinstance(event, _WITH_HOST) or not event.host or state.expects(event.host):
        return event
    host = state.fleet.names.find(event.host, or_longer=False)
    return replace(event, host=host) if host else event


def _with_aggregate_ids(state: State, request: Request) -> Request:
    wanted = request.destination
    uuids = wanted and aggregate_ids(state, chain(*wanted.aggregates, wanted.forbidden_aggregates))
    if not (wanted and uuids):
        return request
    forbidden, *required = (
        tuple(uuids.get(name, name) for name in names)
        for names in (wanted.forbidden_aggregates, *wanted.aggregates)
    )
    known = replace(wanted, aggregates=tuple(required), forbidden_aggregates=forbidden)
    return replace(request, destination=known)
