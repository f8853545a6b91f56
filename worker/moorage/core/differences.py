"""Finding what a source reports differently from last time.

An object is applied when the source's own version of it changes, not whenever it differs from
the state. So reading an unchanged file again, as every new leader does, undoes no event.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from moorage.core.objects import scope_mismatch
from moorage.engine.state import State
from moorage.model.clocks import is_overtaken
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import Provider
from moorage.model.inventory.topology import Topology
from moorage.model.ledger.reservation import Reservation
from moorage.model.ledger.vm import Vm
from moorage.model.objects import LEDGER_KINDS, RESOURCE_KINDS, Object, SourceStatus, key_of
from moorage.model.observation import Observation, ObservedObject
from moorage.model.pipeline import PipelineSpec

T = TypeVar("T")
Observed = Mapping[str, ObservedObject]
# Small enough that one commit stays far below the lease's time.
OBJECTS_PER_STEP = 250
_COMPARED_PER_STEP = 1_000
_HOST_PREFIX = f"{Host.kind}/"


class Differences:
    """Complete once `find` has run to its end."""

    def __init__(self, state: State, source: SourceStatus, observation: Observation) -> None:
        self._state, self._source, self._observation = state, source, observation
        self.applied: dict[str, ObservedObject] = {}
        self.dropped: list[str] = []
        self.ignored: list[str] = []  # The keys of edits that come too late to matter.
        self.lists_hosts = False
        self._foreign: set[str] = set()

    def find(self, now: float) -> Iterator[None]:
        """Yields between slices, each of which takes a few milliseconds."""
        state, objects = self._state, self._observation.objects
        seen, keys = state.digests.get(self._source.name, {}), list(objects)
        for hosts in _hosts_in(objects) if self._source.inventory else ():
            self._foreign |= _foreign_hosts(state, hosts)
            yield
        not_ours: set[str] = set()
        for some in slices(keys, _COMPARED_PER_STEP):
            ours = self._in_scope({key: objects[key] for key in some})
            not_ours.update(key for key in some if key not in ours)
            self.lists_hosts = self.lists_hosts or any(map(is_host, ours))
            self.compare(ours, now)
            yield
        gone: set[str] = set()
        for some in slices(list(seen), _COMPARED_PER_STEP) if self._observation.complete else ():
            gone.update(key for key in some if key not in objects or key in not_ours)
            yield
        readable = sorted(gone - self._observation.unreadable)
        dropped = [key for key in readable if kind_in(key) not in LEDGER_KINDS]
        self.dropped = _without_vms_of_absent_hosts(state, dropped)

    def compare(self, objects: Observed, now: float) -> None:
        state, live = self._state, self._source.live
        seen = state.digests.get(self._source.name, {})
        for key, observed in objects.items():
            obj, digest = observed
            if seen.get(key) == digest:
                if isinstance(obj, PipelineSpec):
                    insists = live or not is_overridden(state, obj)
                else:  # A live source knows its hosts better than any earlier event did.
                    insists = live and isinstance(obj, Host) and not self._is_overtaken(obj, now)
                if insists and state.get(obj.kind, obj.name) != obj:
                    self.applied[key] = observed
            elif key in seen and obj.kind in LEDGER_KINDS:
                self.ignored.append(key)
            else:
                self.applied[key] = observed

    def _in_scope(self, objects: Observed) -> Observed:
        return _usable(self._state, objects, self._foreign) if self._source.inventory else objects

    def _is_overtaken(self, host: Host, now: float) -> bool:
        stored = self._state.hosts.get(host.name)
        reported_at = stored.service.at if stored and stored.service else 0
        return is_overtaken(self._observation.at, reported_at, now)


def listed_hosts(state: State, observation: Observation) -> Iterator[list[str]]:
    """The hosts that the source has for this scope, a slice at a time."""
    for hosts in _hosts_in(observation.objects):
        yield [host.name for host in hosts if not scope_mismatch(state, host)]


def known_part(state: State, observation: Observation, keys: Iterable[str]) -> Observation:
    """Only these objects, without new hosts and all that is on them. Those need claiming first."""
    found = {key: observation.objects[key] for key in keys if key in observation.objects}
    hosts = {obj.name for obj, _ in found.values() if isinstance(obj, Host)}
    return replace(observation, objects=not_on(hosts.difference(state.hosts), found))


def in_scope(state: State, objects: Observed) -> Observed:
    """The objects, without other scopes' hosts and all that is on them."""
    return _usable(state, objects, _foreign_hosts(state, (obj for obj, _ in objects.values())))


def not_on(hosts: set[str], objects: Observed) -> Observed:
    return {key: seen for key, seen in objects.items() if hosts.isdisjoint(_hosts(seen.obj))}


def is_overridden(state: State, pipeline: PipelineSpec) -> bool:
    """Whether a live source has a pipeline of this name, which then wins over the file's."""
    key = key_of(pipeline)
    return any(one.live and key in state.digests[one.name] for one in state.sources.values())


def slices(items: Iterable[T], size: int = OBJECTS_PER_STEP) -> Iterator[tuple[T, ...]]:
    rest = iter(items)
    while some := tuple(islice(rest, size)):
        yield some


def kind_in(key: str) -> str:
    return key.partition("/")[0]


def is_host(key: str) -> bool:
    return key.startswith(_HOST_PREFIX)


def stored_as(state: State, key: str) -> Object | None:
    kind, _, name = key.partition("/")
    return state.get(kind, name)


def _hosts_in(objects: Observed) -> Iterator[list[Host]]:
    for some in slices(list(objects), _COMPARED_PER_STEP):
        found = (objects[key].obj for key in some if is_host(key))
        yield [host for host in found if isinstance(host, Host)]


def _foreign_hosts(state: State, objects: Iterable[Object]) -> set[str]:
    return {obj.name for obj in objects if isinstance(obj, Host) and scope_mismatch(state, obj)}


def _usable(state: State, objects: Observed, foreign_hosts: set[str]) -> Observed:
    if state.policy.format_version < 2:
        objects = {key: seen for key, seen in objects.items() if kind_in(key) not in RESOURCE_KINDS}
    return not_on(foreign_hosts, objects) if foreign_hosts else objects


def _hosts(obj: Object) -> Iterable[str]:
    if isinstance(obj, Host):
        return (obj.name,)
    return obj.hosts if isinstance(obj, Reservation | Vm | Provider | Topology) else ()


def _without_vms_of_absent_hosts(state: State, dropped: list[str]) -> list[str]:
    """A VM that vanishes along with its host keeps its slot and its failover cover meanwhile."""
    absent = {key.partition("/")[2] for key in dropped if is_host(key)}.union(state.absent_hosts)
    return [
        key
        for key in dropped
        if not (isinstance(vm := stored_as(state, key), Vm) and vm.host in absent)
    ]
