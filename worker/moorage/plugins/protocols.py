"""What a step may read. The real objects have more attributes, which can change in any release."""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from moorage.engine.arrays import Mask, Vector
from moorage.engine.context import SchedulingContext
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.host import Host
from moorage.model.inventory.knowledge import Knowledge
from moorage.model.ledger.reservation import Reservation
from moorage.model.ledger.vm import Vm
from moorage.model.request import Request


class World(Protocol):
    """The objects of the scope, by name."""

    @property
    def hosts(self) -> Mapping[str, Host]: ...

    @property
    def vms(self) -> Mapping[str, Vm]: ...

    @property
    def reservations(self) -> Mapping[str, Reservation]: ...

    @property
    def flavors(self) -> Mapping[str, Flavor]: ...

    @property
    def knowledge(self) -> Mapping[str, Knowledge]: ...

    def hosts_running(self, instance: str) -> tuple[str, ...]:
        """The hosts that list the VM, or on which it has landed."""


class Candidates(Protocol):
    """The hosts under consideration. Each array has one entry per candidate, in name order."""

    @property
    def names(self) -> NDArray[np.object_]: ...

    def all(self) -> Mask: ...

    def none(self) -> Mask: ...

    def known(self) -> Mask:
        """Those that are in the inventory. A request may list others."""

    def named(self, names: Collection[str]) -> Mask: ...

    def tagged(self, tag: tuple[str, str]) -> Mask:
        """Those with a tag such as `("trait", "HW_CPU_X86_AVX2")` or `("zone", "az-a")`."""

    def having_any(self, facet: str, values: Iterable[str]) -> Mask:
        """Those with the tag `(facet, value)` for any of the values."""

    def spread(self, values: Mapping[str, float]) -> Vector:
        """Numbers by host name as a vector, with zero for the other hosts."""


class Run(Protocol):
    """One request's pass through a pipeline."""

    @property
    def request(self) -> Request: ...

    @property
    def now(self) -> float:
        """The time of the decision, in seconds since 1970."""

    @property
    def candidates(self) -> Candidates: ...

    @property
    def world(self) -> World: ...

    def capacity(self) -> Vector:
        """Cores (row 0) and bytes (row 1) per candidate. NaN where a host does not report it."""

    def load(self) -> Vector:
        """Cores (row 0) and bytes (row 1) that run or are held, per candidate."""

    def warn(self, text: str) -> None:
        """Add a sentence to the decision's `warnings`."""


if TYPE_CHECKING:
    _: type[Run] = SchedulingContext  # Makes mypy check that the real object keeps the promise.
