"""What steps can read: the objects, their columns, and tables derived from them."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from moorage.engine.fleet import Fleet
from moorage.engine.nodes import Nodes, pool_tags
from moorage.engine.objects import Objects
from moorage.engine.roster import Roster, keep
from moorage.model.cluster import MachinePool, Node, Pod, PodHold
from moorage.model.host import Host
from moorage.model.objects import Change, Object
from moorage.model.reservation import Reservation
from moorage.model.vm import Vm

T = TypeVar("T")
_MOST_DERIVED = 256
_ON_NODES = (Pod, PodHold)
_ON_HOSTS = (Reservation, Vm)


class World(Objects):
    def __init__(self) -> None:
        super().__init__()
        self.fleet = Fleet(self)
        self.nodes = Nodes(self)
        self.pools: Roster[MachinePool] = Roster(self.by_kind[MachinePool.kind], pool_tags)
        self._rosters: dict[str, Roster[Any]] = {
            Host.kind: self.fleet,
            Node.kind: self.nodes,
            MachinePool.kind: self.pools,
        }
        self._derived: dict[Hashable, tuple[Object, Any]] = {}

    def store(self, change: Change) -> None:
        super().store(change)
        before, after, _ = change
        subject = change.subject
        if roster := self._rosters.get(subject.kind):
            roster.changed(subject.name, before, after)
            return
        if before is not None:
            self._carry(before, present=False)
        if after is not None:
            self._carry(after, present=True)

    def _carry(self, obj: Object, *, present: bool) -> None:
        if isinstance(obj, _ON_NODES):
            self.nodes.carry(obj, present=present)
        elif isinstance(obj, _ON_HOSTS):
            for host in obj.hosts:
                self.fleet.touch(host)

    def derived(self, obj: Object, purpose: Hashable, make: Callable[[], T]) -> T:
        """Compute something from one object, once for as long as that object stands."""
        key = (obj.kind, obj.name, purpose)
        known = self._derived.pop(key, None)
        if known is None or known[0] is not obj:
            known = obj, make()
        value: T = keep(self._derived, key, known, _MOST_DERIVED)[1]
        return value
