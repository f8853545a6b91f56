"""The words for why a VM does not fit a host's providers, cells or devices."""

from collections.abc import Callable, Collection, Mapping, Sequence

from moorage.model.demand.guest import Guest
from moorage.model.inventory.provider import Inventory
from moorage.model.resources import MIB
from moorage.model.text import count_text, list_text, memory_text, resource_name, resource_text

_Amounts = Sequence[tuple[str, int]]
_NOUNS = {"pinned": "pinned CPU", "cores": "whole core", "cpus": "vCPU", "shared": "shared CPU"}


def page_text(size: str | int) -> str:
    if isinstance(size, int):
        return f"{memory_text(size * 1024) if size >= 1024 else f'{size} KiB'} pages"
    return {"small": "small pages", "large": "huge pages"}.get(size, "pages of one size")


def amounts_text(amounts: _Amounts) -> str:
    return " and ".join(resource_text(*pair) for pair in amounts[:5])


def _class_short(resource: str, amount: int, free: int, most: int, provider: str) -> str:
    has, needs = resource_text(resource, free, "free"), resource_text(resource, amount)
    if free >= amount:
        return f"it has {has}, but no one provider has {amount:,} ({provider} has {most:,})"
    return f"it has {has}, and the VM needs {needs}"


def _class_units(resource: str, amount: int, units: Inventory) -> str:
    if amount > units.max_unit:
        rule = f"at most {resource_text(resource, units.max_unit)} (max_unit)"
    elif amount < units.min_unit:
        rule = f"at least {resource_text(resource, units.min_unit)} (min_unit)"
    else:
        rule = f"multiples of {resource_text(resource, units.step_size)} (step_size)"
    return f"it gives one VM {rule}, and the VM needs {resource_text(resource, amount)}"


def _class_traits(resource: str, required: Collection[str], forbidden: Collection[str]) -> str:
    wanted = [f"with trait {list_text(required)}"] * bool(required)
    wanted += [f"without trait {list_text(forbidden)}"] * bool(forbidden)
    return f"it has no {resource_name(resource)} on a provider {' and '.join(wanted)}"


def _groups_clash(amounts: Sequence[_Amounts], *, isolate: bool) -> str:
    groups = "; ".join(map(amounts_text, amounts[:5]))
    how = "a provider of its own for each" if isolate and len(amounts) > 1 else "room for all"
    return f"it does not have {how} of the flavor's groups ({groups})"


def _cells_short(what: str, needed: int, free: Sequence[int], cells: int, guest: Guest) -> str:
    if what == "threads":
        having = "no hyperthreading" if free[0] == 1 else "hyperthreading"
        return f"it has {having}, and the VM's thread policy is {guest.thread_policy}"

    def amount(count: int, adjective: str = "") -> str:
        if what in _NOUNS:
            return count_text(count, adjective + _NOUNS[what])
        where = f" in {page_text(guest.page_size)}" if what == "pages" else " of memory"
        return f"{memory_text(count * MIB)}{f' {adjective}'.rstrip() * (what == 'pages')}{where}"

    wanted = f"{needed:,}" if what in _NOUNS else memory_text(needed * MIB)
    adjective = "" if what == "shared" else "free "
    if len(free) < cells:
        rest = f"{len(free)} of its {cells} NUMA cells {'has' if len(free) == 1 else 'have'}"
        needs = f"the VM needs {count_text(len(guest.cells), 'cell')} that suit it"
        return f"{needs}, and {rest} less than {amount(needed, adjective)}"
    if sum(free) >= needed:
        return f"it has {amount(sum(free), adjective)}, but no NUMA cell has {wanted}"
    return f"it has {amount(sum(free), adjective)} in its NUMA cells, and the VM needs {wanted}"


def _devices_short(alias: str, amount: int, free: int, *, has_pool: bool) -> str:
    if not has_pool:
        return f"it has no free device of PCI alias {alias}"
    return f"it has {count_text(free, f'free {alias} device')}, and the VM needs {amount:,}"


RESOURCE_WORDING: Mapping[str, str | Callable[..., str]] = {
    "query_refused": "Placement refuses the flavor, because {why}",
    "no_class": lambda resource: f"it has no {resource_name(resource)}",
    "class_traits": _class_traits,
    "class_short": _class_short,
    "class_units": _class_units,
    "not_together": lambda amounts: f"it has no one provider with {amounts_text(amounts)} free",
    "traits_elsewhere": lambda traits: (
        f"it lacks trait {list_text(traits)} on the providers that could supply the VM"
    ),
    "groups_clash": _groups_clash,
    "search_limit": "no way to fit the VM was found in {tries:,} tries",
    "few_cells": lambda cells, needed: (
        f"it reports {count_text(cells, 'NUMA cell')}, and the VM needs {needed}"
    ),
    "cells_short": _cells_short,
    "devices_short": _devices_short,
    "devices_far": lambda alias, amount, free: (
        f"it has {count_text(free, f'free {alias} device')}, "
        f"but not {amount} near the NUMA cells that have room"
    ),
    "reserved": lambda claimants: f"the rest is {' or '.join(claimants)}",
}
