"""What steps can read: the objects, their columns, and tables derived from them."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from moorage.engine.fleet import Fleet
from moorage.engine.nodes import Nodes, pool_tags
from moorage.engine.objects import Objects
from moorage.engine.roster import Roster, remember
from moorage.model.cluster import MachinePool, Node, Pod, PodHold
from moorage.model.host import Host
from moorage.model.objects import Change, Object
from moorage.model.reservation import Reservation
from moorage.model.vm import Vm

T = TypeVar("T")
_MOST_DERIVED = 256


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
        for obj, present in ((before, False), (after, True)):
            if isinstance(obj, Pod | PodHold):
                self.nodes.carry(obj, present=present)
            elif isinstance(obj, Reservation | Vm):
                for host in obj.hosts:
                    self.fleet.touch(host)

    def derived(self, obj: Object, purpose: Hashable, make: Callable[[], T]) -> T:
        """Compute something from one object, once for as long as that object stands."""
        key = (obj.kind, obj.name, purpose)
        if key in self._derived and self._derived[key][0] is not obj:
            del self._derived[key]
        value: T = remember(self._derived, key, lambda: (obj, make()), _MOST_DERIVED)[1]
        return value
