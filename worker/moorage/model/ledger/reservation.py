"""Promised room: holds, slots of commitments, and failover reservations."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar, NamedTuple

from moorage.model.demand.profile import Profile
from moorage.model.ledger.claim import Claim
from moorage.model.resources import NOTHING, Resources

HOLD = "InFlightReservation"
SLOT = "CommittedResourceReservation"
FAILOVER = "FailoverReservation"


class HoldEnd(StrEnum):
    """Why a hold ended. It is the `reason` of the `reservation.deleted` result."""

    CONFIRMED = "confirmed"
    EXPIRED = "expired"
    RELEASED = "released"
    FAILED = "failed"
    REPLACED = "replaced"
    REVERTED = "reverted"
    VM_DELETED = "vm_deleted"
    HOST_GONE = "host_gone"


class Condition(NamedTuple):
    """An object's `Ready` condition."""

    status: str
    reason: str = ""
    message: str = ""
    since: float | None = None

    def after(self, old: "Condition | None", now: float) -> "Condition":
        """A copy, with `since` set to the last change of status."""
        return self._replace(since=old.since if old and old.status == self.status else now)


@dataclass(frozen=True, slots=True, kw_only=True)
class Reservation:
    """The base class. It also serves for unknown types, which block their whole size."""

    kind: ClassVar[str] = "Reservation"

    name: str
    type: str
    size: Resources
    target_host: str = ""
    host: str = ""
    zone: str = ""
    start: float | None = None
    end: float | None = None
    condition: Condition | None = None
    claim: Claim | None = None  # None if the inventory has only the host's CPU and memory.

    @property
    def ready(self) -> bool:
        return self.condition is not None and self.condition.status == "True"

    @property
    def hosts(self) -> tuple[str, ...]:
        """The hosts on which it blocks room. There are two while it moves."""
        if self.target_host and self.host and self.target_host != self.host:
            return (self.target_host, self.host)
        only = self.target_host or self.host
        return (only,) if only else ()

    @property
    def instances(self) -> Collection[str]:
        """The VMs that it is for."""
        return ()

    def expired(self, now: float) -> bool:
        return self.end is not None and self.end < now


@dataclass(frozen=True, slots=True, kw_only=True)
class Hold(Reservation):
    """Room for a VM that was placed but may not be listed yet."""

    type: str = HOLD
    instance: str
    project: str = ""
    intent: str = ""
    flavor: str = ""
    flavor_group: str = ""  # The flavor's hardware version, whose quota the VM counts against.
    group: str = ""
    request_id: str = ""
    # Where the VM was before. Seeing it there again proves nothing about this hold.
    previous_hosts: tuple[str, ...] = ()
    # The host had no Hypervisor object to begin with (VMware, say), so it cannot be "gone".
    outside_inventory: bool = False
    from_nova: bool = False  # Nova asked for it, so Nova can tell when the request is over.
    claimed_at: float | None = None  # When Nova claimed the host in Placement, by Nova's clock.
    profile: Profile | None = None  # None if the flavor's name and the size say it all.

    @property
    def instances(self) -> Collection[str]:
        return (self.instance,)


class Assignment(NamedTuple):
    size: Resources
    since: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Slot(Reservation):
    """One flavor-sized piece of a commitment."""

    type: str = SLOT
    project: str = ""
    group: str = ""
    flavor: str = ""
    commitment: str = ""
    domain: str = ""
    creator: str = ""
    assigned: Mapping[str, Assignment] = field(default_factory=dict)
    seen_on: Mapping[str, str] = field(default_factory=dict)

    @property
    def instances(self) -> Collection[str]:
        return self.assigned.keys()

    def is_confirmed(self, instance: str) -> bool:
        return instance in self.assigned and instance in self.seen_on

    def is_pending(self, instance: str) -> bool:
        return instance in self.assigned and instance not in self.seen_on

    def fill(self, *, without_pending: str | None = None) -> tuple[Resources, Resources]:
        """The summed sizes of the confirmed VMs and of the pending ones."""
        confirmed = pending = NOTHING
        for instance, assignment in self.assigned.items():
            if instance in self.seen_on:
                confirmed = confirmed.plus(assignment.size)
            elif instance != without_pending:
                pending = pending.plus(assignment.size)
        return confirmed, pending

    @property
    def remaining(self) -> Resources:
        confirmed, pending = self.fill()
        return self.size.minus(confirmed).minus(pending)


@dataclass(frozen=True, slots=True, kw_only=True)
class Failover(Reservation):
    """Room that one of the protected VMs may evacuate into."""

    type: str = FAILOVER
    group: str | None = None  # None when the object has no spec.failoverReservation.
    protected: Mapping[str, str] = field(default_factory=dict)
    last_changed: float | None = None
    acknowledged_at: float | None = None

    @property
    def instances(self) -> Collection[str]:
        return self.protected.keys()
