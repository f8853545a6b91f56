"""The words for every reason that a shipped filter gives."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from types import MappingProxyType

from moorage.engine.resources.wording import RESOURCE_WORDING
from moorage.model.inventory.cluster import amounts_text
from moorage.model.inventory.selectors import Requirement
from moorage.model.ledger.reservation import FAILOVER, HOLD, SLOT, Failover, Hold, Reservation, Slot
from moorage.model.reason import Reason
from moorage.model.resources import Resources
from moorage.model.text import count_text, list_text, shortfall_text

# By code: a format string or a function. Both are given the reason's values by name.
Wording = Mapping[str, str | Callable[..., str]]
# A type of reservation, and the project or the name that tells it from others of that type.
Claimant = tuple[str, str]

_MAX_CLAUSES = 10
_MAX_CLAIMS = 3
_CLAIMS = {
    HOLD: "held for VMs on their way",
    SLOT: "reserved for project {}",
    FAILOVER: "kept for failover",
}


def worded(reasons: Sequence[Reason], own: Wording = MappingProxyType({})) -> str:
    """The reasons as one clause: "it is in zone az-b, not az-a". `own` is a plugin's wording."""
    clauses = [_clause(reason, own) for reason in reasons[:_MAX_CLAUSES]]
    return ("; " if any(", and " in clause for clause in clauses) else " and ").join(clauses)


def shortage_text(short: Resources, claims: Mapping[Claimant, Resources]) -> str:
    """How much is missing, and the reservations that block most of that resource."""
    named = {claimant_text(claimant): part for claimant, part in claims.items()}
    text = f"{shortfall_text(short)} short"
    for claim in sorted(named, key=lambda claim: (-named[claim].memory, claim))[:_MAX_CLAIMS]:
        part = named[claim]
        plural = part.cpu and (part.cpu != 1 or part.memory)
        text += f"; {shortfall_text(part)} of it {'are' if plural else 'is'} {claim}"
    return text


def claimant_of(reservation: Reservation) -> Claimant:
    if isinstance(reservation, Slot):
        return reservation.type, reservation.project
    return reservation.type, "" if isinstance(reservation, Hold | Failover) else reservation.name


def claimant_text(claimant: Claimant) -> str:
    kind, owner = claimant
    return _CLAIMS.get(kind, "blocked by reservation {}").format(owner)


def group_text(policy: str, group: str) -> str:
    return f"{policy} group {group}".strip()


def _clause(reason: Reason, own: Wording) -> str:
    words = own.get(reason.code) or WORDING.get(reason.code)
    if words is None:
        return reason.code.replace("_", " ")
    return words.format(**reason.values) if isinstance(words, str) else words(**reason.values)


def _group_full(policy: str, group: str, members: Collection[str]) -> str:
    count = count_text(len(members), "member")
    return f"it has {count} of {group_text(policy, group)} already ({list_text(members, 3)})"


def _over_quota(
    project: str, zone: str, resource: str, unit: str, left: int, held: int, needed: int
) -> str:
    unit = f" {unit}".rstrip()
    note = f" (after {held}{unit} held for VMs on their way)" if held else ""
    has = f"has {left}{unit} of {resource} left in {zone}{note}"
    return f"project {project} {has} and needs {needed}{unit}"


def _labels_unmet(unmet: Iterable[tuple[Requirement, str | None]]) -> str:
    misses = " nor ".join(
        f"{wanted} (it has {'no such label' if value is None else repr(value)})"
        for wanted, value in unmet
    )
    return f"it does not meet {misses or 'an affinity whose terms are empty'}"


WORDING: Wording = {
    "removed": "{filter} removes it",
    "not_in_inventory": "it is not in the inventory",
    "nova": "{message}",
    # Health.
    "condition": "condition {name} is {status}",
    "service_disabled": "Nova reported its service disabled",
    "service_forced_down": "Nova reported its service forced down",
    # Location.
    "no_zone": "it has no zone label",
    "wrong_zone": "it is in zone {zone}, not {wanted}",
    "ignored": "the request lists it in ignore_hosts",
    "not_forced": lambda forced: f"the request forces {list_text(forced)}",
    "excluded": "the pipeline lists it in excludedHosts",
    "not_requested": "the request asks for {wanted}",
    "not_in_aggregate": lambda wanted: f"it is not in aggregate {' or '.join(wanted[:10])}",
    "forbidden_aggregate": lambda found: f"it is in forbidden aggregate {list_text(found)}",
    # Hardware.
    "wrong_hypervisor": "it is a KVM host, and the image is for {wanted}",
    "no_capability": "it reports no {key}, and the flavor wants '{wanted}'",
    "wrong_capability": "its {key} is {value}, and the flavor wants '{wanted}'",
    "missing_trait": lambda traits: f"it lacks trait {list_text(traits)}",
    "forbidden_trait": lambda traits: f"it has forbidden trait {list_text(traits)}",
    "unlike_source": lambda missing: (
        f"it lacks the source's {list_text([' '.join(tag) for tag in missing])}"
    ),
    "other_cell": "it is in another of Nova's cells than {source}",
    "no_metadata": "none of its aggregates has {key}, which the flavor asks for",
    "wrong_metadata": lambda key, values: (
        f"its aggregates have {key}={list_text(values, 3)}, which is not what the flavor wants"
    ),
    "image_unsupported": "its {key} is {value}, and the image wants '{wanted}'",
    "image_isolated": lambda key, values, value: (
        f"its aggregates take only images whose {key} is {list_text(values, 3)}, not {value}"
    ),
    "other_flavors": lambda names: f"its aggregates take only flavor {list_text(names, 3)}",
    "isolated_aggregate": lambda traits: (
        f"its aggregates take only VMs that require trait {list_text(traits, 3)}"
    ),
    "isolated_host": "it is kept for isolated images",
    "not_isolated_host": "the image may only run on isolated hosts",
    "at_limit": "it has {count:,} {noun}, and its limit is {limit:,}",
    "not_same_host": lambda vms: f"it runs none of {list_text(vms, 3)} (same_host)",
    "not_different_host": lambda vms: f"it runs {list_text(vms, 3)} (different_host)",
    # Tenancy.
    "not_tenants": "it is in no aggregate whose filter_tenant_id is {project}",
    "project_not_allowed": lambda allowed: f"its allowedProjects are {list_text(allowed, 3)}",
    "other_tenants": lambda tenants: f"its aggregates keep it for project {list_text(tenants, 3)}",
    "over_quota": _over_quota,
    # Server groups.
    "group_elsewhere": lambda policy, group, hosts: (
        f"{group_text(policy, group)} is on {list_text(hosts)}"
    ),
    "group_full": _group_full,
    # Capacity.
    "capacity_unknown": "it does not report its CPU and memory capacity",
    "no_room": lambda short, claims: f"it is {shortage_text(short, claims)}",
    **RESOURCE_WORDING,
    # Kubernetes nodes and machine pools.
    "pressure": "it has {condition}",
    "cordoned": "it is cordoned",
    "node_full": lambda short: f"it is {amounts_text(short)} short",
    "too_many_pods": "it has as many pods as it allows",
    "repelled": "the anti-affinity of pod {pod} keeps this one out of {key}={value}",
    "tainted": lambda taints, subject: (
        f"it has the taint {list_text(list(map(str, taints)), 3)}, "
        f"which the {subject} does not tolerate"
    ),
    "labels_unmet": _labels_unmet,
    "wrong_machine_class": lambda classes: f"its machine classes are {list_text(classes, 5)}",
}
