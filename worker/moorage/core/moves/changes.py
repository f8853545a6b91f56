"""What runs on each host before and after some moves."""

from collections.abc import Iterable

from moorage.engine.state import State
from moorage.model.analysis.moves import Move
from moorage.model.analysis.rebalance import HostChange
from moorage.model.migration import PlannedMove
from moorage.model.resources import Resources


def host_changes(state: State, moves: Iterable[Move | PlannedMove]) -> list[HostChange]:
    """For the hosts that a move starts or ends on, by name."""
    after: dict[str, Resources] = {}
    for move in moves:
        if source := state.hosts.get(move.source):
            after[source.name] = after.get(source.name, state.running(source)).beyond(move.size)
        if target := state.hosts.get(move.destination or ""):
            after[target.name] = after.get(target.name, state.running(target)).plus(move.size)
    hosts = map(state.hosts.__getitem__, sorted(after))
    return [HostChange(host, state.running(host), after[host.name]) for host in hosts]
