"""Flavors, and the one conversion from a flavor to what it demands of a host."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

from moorage.model.inventory.capability import meets
from moorage.model.resources import MIB, Resources

Family = Literal["kvm", "vmware"]

_VMWARE = "VMware vCenter Server"
_CAPABILITY = "capabilities:"
_TRAIT = "trait:"
_ACCELERATOR = "accel:device_profile"
_HARDWARE_VERSION = "quota:hw_version"
HANA_TRAIT = "trait:CUSTOM_HANA_EXCLUSIVE_HOST"
_HANA = {"required": True, "forbidden": False}


@dataclass(frozen=True, slots=True)
class Flavor:
    kind: ClassVar[str] = "Flavor"

    name: str
    vcpus: int
    memory_mb: int
    extra_specs: Mapping[str, str] = field(default_factory=dict)
    disk_gb: int = 0  # Used only in usage reports.

    @property
    def size(self) -> Resources:
        return Resources(self.vcpus, self.memory_mb * MIB)


class Demand(NamedTuple):
    size: Resources
    capabilities: Mapping[str, str]
    required_traits: tuple[str, ...]
    forbidden_traits: tuple[str, ...]
    accelerators: bool
    hardware_version: str
    hana: bool | None  # None if the extra spec is neither `required` nor `forbidden`.

    @property
    def capability_pairs(self) -> tuple[tuple[str, str], ...]:
        return tuple(self.capabilities.items())

    def family(self, default: Family) -> Family | None:
        """The hypervisor family, or None if the flavor asks for neither KVM nor VMware."""
        wanted = self.capabilities.get("hypervisor_type")
        if wanted is None:
            return default
        if wanted == "QEMU" or meets("QEMU", wanted) or meets("CH", wanted):
            return "kvm"
        if meets(_VMWARE, wanted) or wanted.lower() == _VMWARE.lower():
            return "vmware"
        return None


def is_read(extra_spec: str) -> bool:
    """Whether placement reads this key. Other keys may hold anything, so they are dropped."""
    return extra_spec.startswith((_CAPABILITY, _TRAIT)) or extra_spec in {
        _ACCELERATOR,
        _HARDWARE_VERSION,
    }


def demand_of(flavor: Flavor) -> Demand:
    specs = flavor.extra_specs
    capabilities: dict[str, str] = {}
    traits: dict[str, list[str]] = {"required": [], "forbidden": []}
    for key, value in sorted(specs.items()):
        if key.startswith(_CAPABILITY):
            capabilities[key.removeprefix(_CAPABILITY)] = value
        elif key.startswith(_TRAIT) and value in traits:
            traits[value].append(key.removeprefix(_TRAIT))
    if capabilities.get("hypervisor_type", "").lower() in {"qemu", "ch"}:
        capabilities["hypervisor_type"] = capabilities["hypervisor_type"].upper()
    return Demand(
        size=flavor.size,
        capabilities=capabilities,
        required_traits=tuple(traits["required"]),
        forbidden_traits=tuple(traits["forbidden"]),
        accelerators=_ACCELERATOR in specs,
        hardware_version=specs.get(_HARDWARE_VERSION, ""),
        hana=_HANA.get(specs.get(HANA_TRAIT, "forbidden").lower()),
    )
