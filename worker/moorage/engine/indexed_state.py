"""What steps can read: the objects, their columns, and tables derived from them."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, Self, TypeVar

from moorage.engine.columns.fleet import Fleet
from moorage.engine.columns.nodes import Nodes, pool_tags
from moorage.engine.columns.resources import FleetResources
from moorage.engine.columns.table import ColumnTable, keep
from moorage.engine.objects.store import ObjectStore
from moorage.model.inventory.cluster import MachinePool, Node, Pod, PodHold
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import Provider
from moorage.model.inventory.topology import Topology
from moorage.model.ledger.reservation import Reservation
from moorage.model.ledger.vm import Vm
from moorage.model.objects import Change, Object
from moorage.model.pipeline import PipelineSpec
from moorage.model.policy import Policy

T = TypeVar("T")
_MAX_DERIVED = 256
_ON_NODES = (Pod, PodHold)
_ON_HOSTS = (Reservation, Vm)
_DESCRIBE_HOSTS = (Host, Provider, Topology, Flavor, PipelineSpec)


class IndexedState(ObjectStore):
    def __init__(self) -> None:
        super().__init__()
        self.fleet = Fleet(self)
        self.resources = FleetResources(self, self.fleet)
        self.nodes = Nodes(self)
        self.pools: ColumnTable[MachinePool] = ColumnTable(
            self.by_kind[MachinePool.kind], pool_tags
        )
        self._tables: dict[str, ColumnTable[Any]] = {
            Host.kind: self.fleet,
            Node.kind: self.nodes,
            MachinePool.kind: self.pools,
        }
        self._derived: dict[Hashable, tuple[Object, Any]] = {}

    def store(self, change: Change) -> None:
        super().store(change)
        before, after, _ = change
        subject = change.subject
        if table := self._tables.get(subject.kind):
            table.changed(subject.name, before, after)
        if isinstance(subject, _DESCRIBE_HOSTS):
            self.resources.changed(before, after)
        elif isinstance(subject, Policy):
            self.fleet.by_tags.clear()  # The filters' results depend on its format version.
        if table:
            return
        if before is not None:
            self._carry(before, present=False)
        if after is not None:
            self._carry(after, present=True)

    def fill(self, objects: Iterable[Object]) -> None:
        """Add objects to a state that nothing has read yet, and so has no cache to keep current."""
        vms, index = self.vms, self.index
        for obj in objects:
            if type(obj) is Vm:
                vms[obj.name] = obj
                index.update_vm(obj, present=True)
            else:
                self.store(Change(None, obj))

    def _copy_from(self, other: Self) -> None:
        super()._copy_from(other)
        for kind, table in self._tables.items():
            table.copy_tags(other._tables[kind])
        self.resources.copy_tags(other.resources)
        self.nodes.repelling.update(other.nodes.repelling)

    def drop_caches(self, host: str) -> None:
        super().drop_caches(host)
        self.fleet.touch(host)
        self.nodes.recount(host)

    def _carry(self, obj: Object, *, present: bool) -> None:
        if isinstance(obj, _ON_NODES):
            self.nodes.carry(obj, present=present)
        elif isinstance(obj, _ON_HOSTS):
            for host in obj.hosts:
                self.fleet.touch(host)

    def derived(self, obj: Object, purpose: Hashable, make: Callable[[], T]) -> T:
        """Compute something from one object, and cache it until that object changes."""
        key = (obj.kind, obj.name, purpose)
        known = self._derived.pop(key, None)
        if known is None or known[0] is not obj:
            known = obj, make()
        value: T = keep(self._derived, key, known, _MAX_DERIVED)[1]
        return value
