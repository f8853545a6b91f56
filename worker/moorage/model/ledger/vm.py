"""The ledger's record of one VM."""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple

from moorage.model.demand.profile import Profile
from moorage.model.ledger.claim import Claim
from moorage.model.resources import NOTHING, Resources


class ResizeSource(NamedTuple):
    """What a resize keeps until it is confirmed or reverted."""

    host: str
    size: Resources
    listed_by_host: bool = False
    claim: Claim | None = None


STOPPED = "SHUTOFF"
# Nova's statuses that last, and in which it does not live-migrate a server.
_RESTING_STATES = (
    STOPPED,
    "SUSPENDED",
    "RESCUE",
    "ERROR",
    "SHELVED",
    "SOFT_DELETED",
    "VERIFY_RESIZE",
)


class ServerFacts(NamedTuple):
    """What only the inventory knows of a VM. Plans for moves read it."""

    zone: str = ""  # The zone that it was asked to be in.
    state: str = ""  # From `resting_state`.
    group_policy: str = ""  # For a record without a profile.
    group_limit: int = 1


NO_SERVER_FACTS = ServerFacts()
shared_facts = lru_cache(maxsize=1_024)(ServerFacts)


def resting_state(status: str) -> str:
    """The other statuses pass, and each would be an entry in the journal."""
    return status.upper() if status.upper() in _RESTING_STATES else ""


@dataclass(frozen=True, slots=True)
class Vm:
    kind: ClassVar[str] = "VirtualMachine"

    name: str
    # Empty for a VM that runs nowhere now. Its size and group are kept for a late landing.
    host: str = ""
    size: Resources | None = None
    flavor: str = ""
    project: str = ""
    group: str = ""
    since: float | None = None  # When we learned of `host`.
    reported_at: float | None = None  # The sender's time of the newest event applied.
    # `host` has listed the VM, so from now on the inventory decides where it is.
    listed_by_host: bool = False
    # Where it was before, until `host` lists it. A lagging inventory may still show these.
    previous_hosts: tuple[str, ...] = ()
    source: ResizeSource | None = None
    # The size at which the host's allocation counts it: after a resize in place, or where the
    # host lists no VMs.
    size_in_allocation: Resources | None = None
    flavor_group: str = ""  # Taken from its hold, as the inventory may not list the flavor.
    created: float | None = None  # When it first landed. Billing goes by this order.
    # Placement has its claim on `host`, but nova-scheduler may not count it there yet.
    arriving: bool = False
    profile: Profile | None = None  # None if the flavor's name and the size say it all.
    claim: Claim | None = None  # On `host`. It keeps only what the inventory may not count yet.
    server: ServerFacts = NO_SERVER_FACTS
    display_name: str = ""  # Its owner's name for it. `name` is its id.

    @property
    def on_its_way(self) -> bool:
        return bool(self.host and (self.arriving or self.source or not self.listed_by_host))

    @property
    def has_left(self) -> bool:
        """It was shelved or left its host, so a host that still lists it is behind."""
        return not self.host and self.since is not None

    @property
    def hosts(self) -> set[str]:
        if self.source is None:
            return {self.host} if self.host else set()
        return {self.host, self.source.host} - {""}

    def charge(self, host: str, *, listed: bool) -> Resources:
        """What it takes on `host` beyond what that host's allocation includes."""
        here = host == self.host
        if listed and (self.size_in_allocation is None or not here):
            return NOTHING
        size = self.size_on(host)
        return size.beyond(self.size_in_allocation) if here and self.size_in_allocation else size

    def size_on(self, host: str) -> Resources:
        """With what a resize keeps there."""
        size = self.size if host == self.host and self.size else NOTHING
        return size.plus(self.source.size) if self.source and self.source.host == host else size
