"""A compute host, reduced to what placement reads."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

from moorage.model.reason import Reason
from moorage.model.resources import NOTHING, Amount, Capacity, Resources

ZONE_LABEL = "topology.kubernetes.io/zone"
AGGREGATE_LABEL = "aggregate"
SCOPE_LABEL = "moorage.dev/scope"

# The healthy status of each condition. A condition that the host does not report is healthy.
HEALTHY = {"Ready": "True", "HypervisorDisabled": "False", "Terminating": "False"}
# By Nova's name in lower case. Nodes of other types do not become hosts.
HYPERVISOR_TYPES = {"qemu": "kvm", "kvm": "kvm", "ch": "ch", "cloud-hypervisor": "ch"}
_NOVA_TYPES = {"kvm": "QEMU", "ch": "CH"}


Others = tuple[tuple[str, Amount], ...]


class Aggregate(NamedTuple):
    uuid: str
    metadata: Mapping[str, str]


class ServiceReport(NamedTuple):
    """Nova's last notification about the host's compute service."""

    disabled: bool
    forced_down: bool
    at: float


@dataclass(frozen=True, slots=True)
class Host:
    kind: ClassVar[str] = "Hypervisor"

    name: str
    capacity: Capacity = field(default_factory=Capacity)
    allocation: Resources = NOTHING
    instances: frozenset[str] = frozenset()
    labels: Mapping[str, str] = field(default_factory=dict)
    traits: frozenset[str] = frozenset()
    allowed_projects: frozenset[str] = frozenset()
    aggregates: tuple[Aggregate, ...] = ()
    conditions: Mapping[str, str] = field(default_factory=dict)
    hypervisor_type: str = ""
    cpu_arch: str = ""
    cpu_modes: frozenset[str] = frozenset()
    features: frozenset[str] = frozenset()
    devices: frozenset[str] = frozenset()
    service: ServiceReport | None = None
    hypervisor_version: int = 0
    cpu_info: str = ""  # As JSON.
    # Resources besides CPU and memory. They are kept, but only a provider's are counted.
    other_capacity: Others = ()
    other_allocation: Others = ()
    names: Mapping[str, str] = field(default_factory=dict)  # Of its aggregates and VMs, by id.

    @property
    def zone(self) -> str:
        return self.labels.get(ZONE_LABEL, "")

    def has_label(self, key: str, value: str) -> bool:
        """A label has several values, with commas between, if several aggregates give it."""
        own = self.labels.get(key)
        return own is not None and (own == value or value in own.split(","))

    @property
    def is_down(self) -> bool:
        is_forced_down = self.service is not None and self.service.forced_down
        return is_forced_down or self.conditions.get("Ready") == "False"

    @property
    def faults(self) -> list[Reason]:
        """Why the host takes no VMs; empty when it does."""
        faults = [
            Reason("condition", name=name, status=self.conditions[name] or "empty")
            for name, healthy in HEALTHY.items()
            if self.conditions.get(name, healthy) != healthy
        ]
        if self.service and self.service.disabled:
            faults.append(Reason("service_disabled"))
        if self.service and self.service.forced_down:
            faults.append(Reason("service_forced_down"))
        return faults

    @property
    def capabilities(self) -> dict[str, str]:
        """The values that `capabilities:` extra specs are compared with."""
        nova_type = _NOVA_TYPES.get(self.hypervisor_type)
        offered = {"hypervisor_type": nova_type, "cpu_arch": self.cpu_arch} if nova_type else {}
        if self.hypervisor_version:
            offered["hypervisor_version"] = str(self.hypervisor_version)
        if self.cpu_info:
            offered |= {"cpu_info:arch": self.cpu_arch, **_cpu_capabilities(self.cpu_info)}
        return offered

    @property
    def tenants(self) -> set[str]:
        """The projects that the host's aggregates restrict it to. Empty means no restriction."""
        return {
            piece.strip()
            for aggregate in self.aggregates
            for key, value in aggregate.metadata.items()
            if key.startswith("filter_tenant_id")
            for piece in value.split(",")
        } - {""}


@lru_cache(maxsize=256)
def _cpu_capabilities(cpu_info: str) -> dict[str, str]:
    """Nova compares a list, too, as the text that Python prints for it."""

    def flattened(key: str, value: Any) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict):
            for name, inner in value.items():
                yield from flattened(f"{key}:{name}", inner)
        elif value is not None:
            yield key, str(value)

    return dict(flattened("cpu_info", json.loads(cpu_info)))
