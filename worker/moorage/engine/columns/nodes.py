"""The columns of Kubernetes nodes and of machine pools."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from moorage.engine.columns.facets import HEALTHY, Tag
from moorage.engine.columns.table import NO_ROOM, ColumnTable, Pair
from moorage.engine.objects.free_on_node import claim_of, free_on_node
from moorage.engine.objects.store import ObjectStore
from moorage.engine.resources.host import HostResources
from moorage.model.inventory.cluster import (
    POD_COUNT,
    MachinePool,
    Member,
    Node,
    Pod,
    PodHold,
)
from moorage.model.inventory.selectors import Taint

CORDONED: Tag = ("is", "cordoned")
REPORTING: Tag = ("is", "reporting")  # It has allocatable resources, or machine classes.


def label_facet(key: str) -> str:
    return f"label:{key}"


def taint_of(tagged: str) -> Taint:
    return Taint(*tagged.split("\0"))


def _member_tags(member: Member) -> Iterator[Tag]:
    for key, value in member.labels.items():
        yield from (("label", key), (label_facet(key), value))
    yield from (("taint", "\0".join(taint)) for taint in member.taints)


def _node_tags(node: Node) -> Iterator[Tag]:
    yield from _member_tags(node)
    yield from (("resource", resource) for resource in {*node.allocatable, *node.capacity})
    flags = {HEALTHY: not node.faults, CORDONED: node.cordoned, REPORTING: node.allocatable}
    yield from (tag for tag, is_set in flags.items() if is_set)


def pool_tags(pool: MachinePool) -> Iterator[Tag]:
    yield from _member_tags(pool)
    yield from (("class", name) for name in pool.classes)
    if pool.classes:
        yield REPORTING


class Nodes(ColumnTable[Node]):
    def __init__(self, objects: ObjectStore) -> None:
        super().__init__(objects.by_kind[Node.kind], _node_tags)
        self._objects = objects
        self._free: dict[str, HostResources] = {}
        self.repelling: dict[str, Pod] = {}

    def carry(self, obj: Pod | PodHold, *, present: bool) -> None:
        """Count a bound or held pod, or stop counting it."""
        node = obj.node if isinstance(obj, Pod) else obj.target_host
        if not node:
            return
        if free := self._free.get(node):
            free.take(claim_of(node, obj), 1 if present else -1)
        if isinstance(obj, Pod) and obj.repulsions:
            if present:
                self.repelling[obj.name] = obj
            else:
                del self.repelling[obj.name]
        self.touch(node)

    def changed(self, name: str, before: Node | None, after: Node | None) -> None:
        self._free.pop(name, None)
        super().changed(name, before, after)

    def recount(self, node: str) -> None:
        self._free.pop(node, None)
        self.touch(node)

    def free(self, node: Node, resource: str) -> int:
        """It may be negative."""
        if node.name not in self._free:
            self._free[node.name] = free_on_node(self._objects, node)
        return max(self._free[node.name].room.get((node.name, resource), 0), NO_ROOM)

    def room(self, resource: str) -> NDArray[np.int64]:
        """What is free (row 0) and the capacity (row 1)."""
        if resource != POD_COUNT and not self.facets.hosts(("resource", resource)):
            # A pod may name any resource. Unknown ones must not evict useful columns.
            return np.zeros((2, len(self.members) + 1), dtype=np.int64)
        return self.column(resource, self._room_of, 0, np.int64)

    def _room_of(self, node: Node, resource: str) -> Pair:
        return self.free(node, resource), node.capacity.get(resource, 0)
