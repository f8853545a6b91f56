"""What Nova asks Placement for: groups of amounts and traits."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from moorage.model.demand.guest import HYPERTHREADING, Guest
from moorage.model.demand.keys import GROUP_KEY
from moorage.model.inventory.flavor import AMOUNT, Flavor
from moorage.model.inventory.provider import DISK_GB, MEMORY_MB, PCPU, VCPU

_THREAD_TRAITS = {"require": "required", "isolate": "forbidden"}


class RequestGroup(NamedTuple):
    """A group with a suffix has one provider. The other may use one for each of its classes."""

    suffix: str
    amounts: tuple[tuple[str, int], ...]
    required: frozenset[str] = frozenset()
    forbidden: frozenset[str] = frozenset()


def request_groups(
    flavor: Flavor, required: Collection[str], guest: Guest | None, *, is_bfv: bool
) -> tuple[RequestGroup, ...]:
    """`required` adds traits. Without `guest`, pinned CPUs are asked for as shared ones."""
    amounts: defaultdict[str, dict[str, int]] = defaultdict(dict)
    traits: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
    for key, value in flavor.extra_specs.items():
        if found := GROUP_KEY.fullmatch(key):
            what, suffix, name = found.groups("")
            if what == "trait":
                traits[suffix].add((name, value))
            elif AMOUNT.fullmatch(value):
                amounts[suffix][name] = int(value)
    traits[""].update((trait, "required") for trait in required)
    if guest and guest.pcpus:
        if not any(some.get(PCPU) for some in amounts.values()):
            amounts[""] |= {PCPU: guest.pcpus} | ({VCPU: guest.vcpus} if guest.vcpus else {})
        traits[""].add((HYPERTHREADING, _THREAD_TRAITS.get(guest.thread_policy, "")))

    # An extra spec replaces the flavor's own amount, even if it is 0 or in another group.
    named = {name for some in amounts.values() for name in some}
    disk = flavor.ephemeral_gb - (-flavor.swap_mb // 1024) + (0 if is_bfv else flavor.disk_gb)
    own = {MEMORY_MB: flavor.memory_mb, DISK_GB: disk}
    if PCPU not in named:
        own[VCPU] = flavor.vcpus
    amounts[""] |= {name: amount for name, amount in own.items() if name not in named}

    groups = (
        RequestGroup(
            suffix,
            tuple(sorted(pair for pair in amounts[suffix].items() if pair[1])),
            frozenset(name for name, how in traits[suffix] if how == "required"),
            frozenset(name for name, how in traits[suffix] if how == "forbidden"),
        )
        for suffix in sorted({*amounts, *traits})
    )
    return tuple(group for group in groups if any(group[1:]))


def unreadable_specs(flavor: Flavor) -> Iterator[str]:
    """The keys that `request_groups` passes over because of their values."""
    for key, value in flavor.extra_specs.items():
        if found := GROUP_KEY.fullmatch(key):
            is_trait = found[1] == "trait"
            if not (value in {"required", "forbidden"} if is_trait else AMOUNT.fullmatch(value)):
                yield key


def refusal_of(groups: Collection[RequestGroup], group_policy: str) -> str:
    """Why Placement would refuse the query itself, if it would."""
    for group in groups:
        if not group.amounts:
            return f"trait{group.suffix}: has no resources{group.suffix}: to go with"
        if both := group.required & group.forbidden:
            return f"trait {min(both)} is both required and forbidden"
    if sum(bool(group.suffix) for group in groups) > 1 and group_policy not in {"none", "isolate"}:
        return "it has several numbered groups, and no group_policy"
    return ""
