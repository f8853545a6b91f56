"""Flavor groups: the KVM flavors of one hardware version, which are sold as one resource."""

from collections.abc import Iterable
from typing import NamedTuple

from moorage.model.inventory.flavor import Flavor
from moorage.model.resources import GIB, MIB, Amount

# A flavor may be this much short of a whole GiB, to leave room for video RAM.
_VIDEO_RAM = 16 * MIB


class FlavorGroup(NamedTuple):
    name: str
    flavors: tuple[Flavor, ...]  # Largest first.

    @classmethod
    def of(cls, name: str, flavors: Iterable[Flavor]) -> "FlavorGroup":
        return cls(name, tuple(sorted(flavors, key=largest_first)))

    @property
    def largest(self) -> Flavor:
        return self.flavors[0]

    @property
    def smallest(self) -> Flavor:
        return self.flavors[-1]

    @property
    def ratios(self) -> tuple[int, int]:
        """The lowest and the highest ratio of MiB to vCPUs."""
        ratios = [int(flavor.size.memory // MIB // flavor.size.cpu) for flavor in self.flavors]
        return min(ratios), max(ratios)


def largest_first(flavor: Flavor) -> tuple[Amount, Amount, str]:
    cpu, memory = flavor.size
    return -memory, -cpu, flavor.name


def group_of(flavor: Flavor) -> str:
    """The flavor's group, or an empty string if it has none."""
    specs = flavor.extra_specs
    is_kvm = specs.get("capabilities:hypervisor_type", "").lower() in {"qemu", "ch"}
    return flavor.hardware_version if is_kvm else ""


def resource_name(group: str, resource: str) -> str:
    """The name that Limes and quotas use for a group's ram, cores or instances."""
    return f"hw_version_{group}_{resource}"


def billed_gib(memory: Amount) -> int:
    return int((memory + _VIDEO_RAM) // GIB)
