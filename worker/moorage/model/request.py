"""The typed request. Every wire format becomes this, and steps see nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from moorage.model.demand.demand import Demand, demand_of
from moorage.model.demand.profile import NO_IMAGE, Hints, Image, Profile
from moorage.model.domain import DOMAINS, NOVA, Domain
from moorage.model.inventory.cluster import NO_NEEDS, Needs
from moorage.model.inventory.flavor import Flavor
from moorage.model.nova_facts import NO_FACTS, NovaFacts


class Intent(StrEnum):
    CREATE = "create"
    LIVE_MIGRATION = "live_migration"
    REBUILD = "rebuild"
    RESIZE = "resize"
    EVACUATE = "evacuate"
    RESERVE_FOR_FAILOVER = "reserve_for_failover"
    REUSE_FAILOVER_RESERVATION = "reuse_failover_reservation"
    RESERVE_FOR_COMMITTED_RESOURCE = "reserve_for_committed_resource"
    CAPACITY_PROBE = "capacity_probe"


TENANTLESS = frozenset(
    {Intent.RESERVE_FOR_FAILOVER, Intent.REUSE_FAILOVER_RESERVATION, Intent.CAPACITY_PROBE}
)
INTERNAL = TENANTLESS | {Intent.RESERVE_FOR_COMMITTED_RESOURCE}
NO_FLAVOR = Flavor("", 0, 0)  # Of a request that is not for a VM.


@dataclass(frozen=True, slots=True)
class Options:
    read_only: bool = False
    assume_empty_hosts: bool = False
    lock_reservations: bool = False
    ignored_reservation_types: tuple[str, ...] = ()
    max_candidates: int = 0
    limit_to_request: bool = True
    honour_forced: bool = True
    detail: bool = False
    skip_history: bool = False
    skip_inflight: bool = False
    skip_committed_resource_tracking: bool = False
    shadow: bool = False
    vetted: bool = False

    @property
    def loosens_capacity(self) -> bool:
        return self.assume_empty_hosts or bool(self.ignored_reservation_types)

    @property
    def keeps_history(self) -> bool:
        return not (self.read_only or self.skip_history)


@dataclass(frozen=True, slots=True)
class ServerGroup:
    id: str = ""
    policy: str = ""
    members: tuple[str, ...] = ()
    hosts: tuple[str, ...] | None = None  # None: look up where the members run.
    limit: int = 1


@dataclass(frozen=True, slots=True)
class Destination:
    host: str = ""
    aggregates: tuple[tuple[str, ...], ...] = ()  # One of each inner tuple must hold.
    forbidden_aggregates: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Request:
    instance: str
    flavor: Flavor = NO_FLAVOR
    project: str = ""
    zone: str = ""
    intent: Intent = Intent.CREATE
    request_id: str = ""
    group: ServerGroup | None = None
    destination: Destination | None = None
    image_hypervisor_type: str = ""  # kvm, vmware, baremetal, or empty for anything else.
    source_host: str = ""
    domain_name: str = ""
    resource_group: str = ""
    ignore_hosts: tuple[str, ...] = ()
    force_hosts: tuple[str, ...] = ()
    # The offered hosts that a forced destination selects; None when nothing is forced.
    forced: tuple[str, ...] | None = None
    # The hosts that the caller offers, in its order, without repeats.
    hosts: tuple[str, ...] = ()
    weights: Mapping[str, float] = field(default_factory=dict)
    pipeline: str = ""
    options: Options = Options()
    domain: str = NOVA.name
    needs: Needs = NO_NEEDS
    notes: tuple[str, ...] = ()  # These become warnings in the decision.
    nova: NovaFacts = NO_FACTS
    batch_size: int = 1  # Nova offers the rest of a batch only the hosts that this answer keeps.
    image: Image = NO_IMAGE
    is_bfv: bool = False
    hints: Hints = ()
    unchecked: tuple[str, ...] = ()  # What else the VM needs, in words. The decision warns of it.
    demand: Demand = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        demand = demand_of(self.flavor, self.image.properties, is_bfv=self.is_bfv)
        object.__setattr__(self, "demand", demand)

    @classmethod
    def of(cls, instance: str, profile: Profile, **fields: Any) -> "Request":
        """A request for a VM that exists. Its server group is not filled in."""
        return cls(
            instance,
            profile.flavor,
            image=profile.image,
            image_hypervisor_type=profile.image.hypervisor_type,
            is_bfv=profile.is_bfv,
            hints=profile.hints,
            unchecked=profile.unchecked,
            **fields,
        )

    @property
    def profile(self) -> Profile:
        policy = (self.group.policy, self.group.limit) if self.group else ("", 1)
        return Profile(self.flavor, self.image, self.is_bfv, self.hints, self.unchecked, *policy)

    @property
    def words(self) -> Domain:
        return DOMAINS[self.domain]

    @property
    def stated_intent(self) -> str | None:
        """The intent, or None if the request is not for a VM."""
        return None if self.flavor is NO_FLAVOR else self.intent.value

    @property
    def limited(self) -> bool:
        """Whether the answer may only name offered hosts, which Nova has already vetted."""
        return self.options.limit_to_request and bool(self.hosts)

    @property
    def vetted(self) -> bool:
        """Whether Nova's word on the offered hosts counts for more than our inventory."""
        return self.options.vetted and self.limited

    def unvetted(self) -> "Request":
        return replace(self, options=replace(self.options, vetted=False)) if self.vetted else self

    @property
    def policy(self) -> str:
        return self.group.policy if self.group else ""

    @property
    def touches_holds(self) -> bool:
        options = self.options
        return not (
            options.read_only
            or options.skip_inflight
            or options.shadow
            or options.loosens_capacity
            or self.intent in INTERNAL
            or self.nova.refusal
        )
