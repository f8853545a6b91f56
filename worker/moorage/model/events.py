"""Things that happened to VMs, hosts and objects. They may come late, twice or out of order."""

from dataclasses import dataclass
from enum import StrEnum

from moorage.model.demand.profile import Profile
from moorage.model.ledger.claim import Claim
from moorage.model.ledger.vm import ServerFacts
from moorage.model.objects import Object
from moorage.model.proposals import Proposal
from moorage.model.resources import Resources


class Arrival(StrEnum):
    LANDED = "vm.landed"  # Counts as RESIZED if the VM's hold was for a resize.
    RUNNING = "vm.running"  # On this host and no other, whatever the hold was for.
    RESIZED = "vm.resized"
    RESIZE_CONFIRMED = "vm.resize_confirmed"
    RESIZE_REVERTED = "vm.resize_reverted"


@dataclass(frozen=True, slots=True)
class Landed:
    instance: str
    host: str = ""  # May be empty when a resize is confirmed or reverted.
    how: Arrival = Arrival.LANDED
    size: Resources | None = None
    flavor: str = ""
    project: str = ""
    group: str = ""
    at: float | None = None
    profile: Profile | None = None  # Only a VirtualMachine object has this, or the rest.
    claim: Claim | None = None
    server: ServerFacts | None = None
    display_name: str = ""


@dataclass(frozen=True, slots=True)
class Left:
    """The VM has left `host` for another or, without a host, was shelved."""

    instance: str
    host: str = ""
    at: float | None = None


@dataclass(frozen=True, slots=True)
class Deleted:
    instance: str


@dataclass(frozen=True, slots=True)
class Claimed:
    """Nova has claimed `host` for the VM. With a size, a VM that holds nothing gets a hold."""

    instance: str
    host: str
    request_id: str = ""
    size: Resources | None = None
    intent: str = ""
    flavor: str = ""
    project: str = ""
    at: float | None = None


class Ending(StrEnum):
    """How we know that a request is over, if Nova did not send a notification."""

    NO_HOST = "no_host"
    CANCELLED = "cancelled"
    ERROR = "error"
    IDLE = "idle"


@dataclass(frozen=True, slots=True)
class Released:
    """Give up a VM's holds: all of them, or those of one host or one Nova request."""

    instance: str
    host: str = ""
    request_id: str = ""
    may_still_land: bool = False  # Nova may go on to an alternate without asking again.
    host_failed: bool = False  # The failure counts against `host`.
    ending: Ending | None = None
    at: float | None = None


@dataclass(frozen=True, slots=True)
class ServiceChanged:
    host: str
    disabled: bool = False
    forced_down: bool = False
    at: float | None = None


@dataclass(frozen=True, slots=True)
class ObjectApplied:
    obj: Object


@dataclass(frozen=True, slots=True)
class ObjectDeleted:
    kind: str
    name: str


@dataclass(frozen=True, slots=True)
class Noted:
    """A notification that changes nothing that we keep."""

    event_type: str


@dataclass(frozen=True, slots=True)
class DeadLettersPurged:
    """It changes nothing that we keep, but the journal should say who did it."""

    ids: tuple[str, ...]


VmEvent = Landed | Left | Deleted | Claimed | Released
Event = (
    VmEvent | ServiceChanged | ObjectApplied | ObjectDeleted | Noted | DeadLettersPurged | Proposal
)
