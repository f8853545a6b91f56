"""What steps can read: the objects, their columns, and tables derived from them."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from moorage.engine.fleet import Fleet, remember
from moorage.engine.objects import Objects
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
        self._derived: dict[Hashable, tuple[Object, Any]] = {}

    def store(self, change: Change) -> None:
        super().store(change)
        before, after = change.before, change.after
        if isinstance(before, Host | None) and isinstance(after, Host | None):
            self.fleet.host_changed(change.subject.name, before, after)
            return
        for obj in (before, after):
            if isinstance(obj, Reservation | Vm):
                for host in obj.hosts:
                    self.fleet.touch(host)

    def derived(self, obj: Object, purpose: Hashable, make: Callable[[], T]) -> T:
        """Compute something from one object, once for as long as that object stands."""
        key = (obj.kind, obj.name, purpose)
        if key in self._derived and self._derived[key][0] is not obj:
            del self._derived[key]
        value: T = remember(self._derived, key, lambda: (obj, make()), _MOST_DERIVED)[1]
        return value
