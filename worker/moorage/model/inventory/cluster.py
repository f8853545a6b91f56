"""A Kubernetes cluster's nodes, pods and machine pools, reduced to what placement reads."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import ClassVar, NamedTuple

from moorage.model.inventory.selectors import Requirement, Taint, Term, Toleration
from moorage.model.ledger.reservation import Reservation
from moorage.model.reason import Reason
from moorage.model.text import cpu_text, memory_text

POD_HOLD = "PodReservation"
# Amounts by resource, in Kubernetes' units: millicores for CPU, and whole numbers for the rest.
Amounts = Mapping[str, int]
POD_COUNT = "pods"
DEFAULT_NAMESPACE = "default"
CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")
PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")
_MAX_NAME_LENGTH = 255


def qualified(namespace: str, name: str, separator: str = "/") -> str:
    """Join a namespace and a name. A result that is too long is shortened with a digest."""
    joined = f"{namespace}{separator}{name}" if namespace else name
    if len(joined) <= _MAX_NAME_LENGTH:
        return joined
    return f"{joined[:200]}-{hashlib.blake2b(joined.encode(), digest_size=8).hexdigest()}"


def amount_text(resource: str, amount: int, *, up: bool = True) -> str:
    if resource == "cpu":
        return f"{amount}m CPU" if amount % 1000 else cpu_text(Fraction(amount, 1000))
    if resource == "memory":
        return memory_text(amount, up=up)
    if resource == "ephemeral-storage" or resource.startswith("hugepages-"):
        return f"{memory_text(amount, up=up)} of {resource}"
    return f"{amount:,} {'pod' if (resource, amount) == (POD_COUNT, 1) else resource}"


def amounts_text(amounts: Amounts, *, up: bool = True) -> str:
    return " and ".join(amount_text(*pair, up=up) for pair in sorted(amounts.items())[:10])


@dataclass(frozen=True, slots=True)
class Member:
    """The fields that nodes and machine pools share."""

    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()


@dataclass(frozen=True, slots=True)
class Node(Member):
    kind: ClassVar[str] = "Node"

    capacity: Amounts = field(default_factory=dict)
    allocatable: Amounts = field(default_factory=dict)
    conditions: Mapping[str, str] = field(default_factory=dict)
    cordoned: bool = False

    @property
    def faults(self) -> list[Reason]:
        ready = self.conditions.get("Ready") or "missing"
        faults = [] if ready == "True" else [Reason("condition", name="Ready", status=ready)]
        pressures = [one for one in PRESSURES if self.conditions.get(one) == "True"]
        return faults + [Reason("pressure", condition=one) for one in pressures]


@dataclass(frozen=True, slots=True)
class MachinePool(Member):
    kind: ClassVar[str] = "MachinePool"

    classes: frozenset[str] = frozenset()  # Empty if the pool does not report its classes.


class Repulsion(NamedTuple):
    """A running pod's required anti-affinity, which also restricts pods placed later."""

    topology_key: str
    selector: tuple[Requirement, ...]
    namespaces: tuple[str, ...] | None  # None means all namespaces.


@dataclass(frozen=True, slots=True)
class Pod:
    kind: ClassVar[str] = "Pod"

    name: str  # Includes the namespace.
    uid: str = ""
    node: str = ""  # Empty if the pod is unbound or finished.
    requests: Amounts = field(default_factory=dict)
    repulsions: tuple[Repulsion, ...] = ()


@dataclass(frozen=True, slots=True)
class Needs:
    """What a pod or a machine asks for."""

    namespace: str = ""
    name: str = ""
    uid: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    requests: Amounts = field(default_factory=dict)
    selector: Mapping[str, str] = field(default_factory=dict)
    affinity: tuple[Term, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()
    machine_class: str = ""
    unsupported: tuple[str, ...] = ()  # Hard constraints that no step evaluates.

    @property
    def key(self) -> str:
        return qualified(self.namespace, self.name)


NO_NEEDS = Needs()


@dataclass(frozen=True, slots=True, kw_only=True)
class PodHold(Reservation):
    """Reserves room for a placed pod on the node `target_host`, until the pod is seen bound."""

    type: str = POD_HOLD
    instance: str
    namespace: str = ""
    pod: str = ""
    uid: str = ""
    requests: Amounts = field(default_factory=dict)
    request_id: str = ""

    @property
    def hosts(self) -> tuple[str, ...]:
        """Always empty. A hypervisor may have the node's name, but does not share its capacity."""
        return ()

    @property
    def instances(self) -> Collection[str]:
        return (self.instance,)


def pod_hold_name(pod: str) -> str:
    """The name of a pod's hold. `pod` is the pod's name with its namespace."""
    return f"pod-{hashlib.blake2b(pod.encode(), digest_size=10).hexdigest()}"
