"""Caches of what is free on the hosts' providers, cells and devices."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from moorage.engine.arrays import Positions
from moorage.engine.columns.facets import HAS_PROVIDERS, HAS_TOPOLOGY, Tag
from moorage.engine.columns.fleet import Fleet
from moorage.engine.columns.table import Pair, keep
from moorage.engine.objects.free import CapacityView
from moorage.engine.objects.free_resources import free_resources, sharing_with
from moorage.engine.objects.store import ObjectStore
from moorage.engine.resources.host import HostResources
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import Provider
from moorage.model.inventory.topology import Topology
from moorage.model.objects import Object

UNLIMITED = 2**61
ASK_EXACTLY = -1
# Together, these bound the memory: a row of an answer takes 16 bytes.
_MAX_QUESTIONS = 512
_MAX_ROWS = 2_000_000
_MAX_VIEWS = 8
_NO_TAGS: frozenset[Tag] = frozenset()


@lru_cache(maxsize=1_024)
def _shared(tags: frozenset[Tag]) -> frozenset[Tag]:
    """Most hosts have the same."""
    return tags


class _Answers(NamedTuple):
    values: NDArray[np.int64]
    revisions: NDArray[np.int64]  # Of each host, when its value was worked out.


class FleetResources:
    def __init__(self, objects: ObjectStore, fleet: Fleet) -> None:
        self._objects, self._fleet = objects, fleet
        self._tags: dict[str, frozenset[Tag]] = {}
        self._free: dict[CapacityView, dict[str, HostResources]] = {}
        self._answers: dict[Hashable, _Answers] = {}
        self._layout: object = None
        self._were_written = False

    def changed(self, before: Object | None, after: Object | None) -> None:
        """Call this after a change to anything that `free_resources` reads besides the ledger."""
        objects = self._objects
        if not (self._tags or objects.has_described_hosts):
            return
        own = [_hosts_of(one) for one in (before, after) if one]
        names: Iterable[str] = {name for some in own for name in some}
        are_written = objects.index.written_topologies > 0
        if are_written != self._were_written or not all(own):
            if _only_usage_differs(before, after):
                return  # A sharing provider's room is not cached.
            names, self._were_written = {*self._tags, *objects.index.roots.buckets}, are_written
        for name in names:
            old, new = self._tags.pop(name, _NO_TAGS), _shared(frozenset(self._tags_of(name)))
            if new:
                self._tags[name] = new
            self._fleet.retag(name, old, new)

    def copy_tags(self, other: Self) -> None:
        self._tags, self._were_written = dict(other._tags), other._were_written

    def free(self, host: Host, view: CapacityView) -> HostResources:
        """Without sharing providers. Pass a view from `shared_view`. Do not change the result."""
        known = self._free.get(view)
        if known is None:
            self._fleet.on_touch = self._forget
            known = keep(self._free, view, {}, _MAX_VIEWS)
        free = known.get(host.name)
        if free is None:
            free = known[host.name] = free_resources(self._objects, host, view)
        return free

    def room(self, view: CapacityView, resource: str) -> NDArray[np.int64]:
        """What is free of a class (row 0), and the most that one VM may take (row 1).

        Row 1 is ASK_EXACTLY unless the root alone has the class, in any amount up to that.
        """
        # A flavor may name any class. Those that no host has share one column.
        known = resource if self._fleet.facets.hosts(("class", resource)) else ""
        return self._fleet.column((view, known), self._room_of, UNLIMITED, np.int64)

    def answers(
        self, question: Hashable, rows: Positions, answer: Callable[[Host], int]
    ) -> NDArray[np.int64]:
        """`answer` for these rows. It is asked only about hosts that have changed since."""
        names = self._fleet.layout()[0]
        if names is not self._layout:
            self._layout, self._answers = names, {}
        known = self._answers.pop(question, None) or _Answers(*np.full((2, len(names)), -1))
        keep(self._answers, question, known, min(_MAX_QUESTIONS, _MAX_ROWS // (len(names) + 1) + 1))
        current = self._fleet.column("revision", self._revision_of, 0, np.int64)[0, rows]
        stale = rows[known.revisions[rows] != current]
        if len(stale):
            known.values[stale] = [answer(self._objects.hosts[name]) for name in names[stale]]
            known.revisions[rows] = current
        return known.values[rows]

    def _forget(self, host: str) -> None:
        for known in self._free.values():
            known.pop(host, None)

    def _revision_of(self, _: Host, __: str) -> Pair:
        return self._fleet.revision, 0

    def _room_of(self, host: Host, key: tuple[CapacityView, str]) -> Pair:
        (view, resource), tags = key, self._tags.get(host.name, _NO_TAGS)
        if HAS_PROVIDERS not in tags:
            return UNLIMITED, UNLIMITED
        if ("class", resource) not in tags:
            return 0, 0
        free = self.free(host, view)
        having = [one for one in free.suppliers if resource in one.inventories]
        if ("shared_class", resource) in tags or having != [free.suppliers[0]]:
            return 0, ASK_EXACTLY
        units = having[0].inventories[resource]
        is_regular = units.min_unit <= 1 and units.step_size == 1
        return free.room[having[0].name, resource], units.max_unit if is_regular else ASK_EXACTLY

    def _tags_of(self, name: str) -> Iterator[Tag]:
        objects = self._objects
        if (host := objects.hosts.get(name)) is None:
            return
        if topology := objects.topology_of(name):
            yield HAS_TOPOLOGY
            yield from [("nova_cell", topology.nova_cell)] * bool(topology.nova_cell)
        for provider in (*objects.tree_of(name), *sharing_with(objects, host)):
            yield from (("class", resource) for resource in provider.inventories)
            if provider.is_root:
                yield HAS_PROVIDERS
                yield from (("root_trait", trait) for trait in provider.traits - host.traits)
                continue
            yield from (("provider_trait", trait) for trait in provider.traits)
            if not provider.host:
                yield from (("shared_class", resource) for resource in provider.inventories)


def _hosts_of(obj: Object) -> tuple[str, ...]:
    """Empty for an object that may concern any host."""
    if isinstance(obj, Host):
        return (obj.name,)
    return obj.hosts if isinstance(obj, Provider | Topology) else ()


def _only_usage_differs(before: Object | None, after: Object | None) -> bool:
    if not (isinstance(before, Provider) and isinstance(after, Provider)):
        return False
    return replace(before, usages=after.usages) == after
