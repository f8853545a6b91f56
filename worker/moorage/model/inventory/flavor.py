"""Flavors, and the one conversion from a flavor to what it demands of a host."""

import re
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
# Stock Nova refuses unknown keys under `quota:`, so there is one in a namespace of our own.
HARDWARE_VERSION_KEYS = ("moorage:hw_version", "quota:hw_version")
VIDEO_RAM = "hw_video:ram_max_mb"
_OVERRIDE = re.compile(r"resources[\w-]{0,64}:(VCPU|PCPU|MEMORY_MB)", re.ASCII)
_AMOUNT = re.compile(r"\s*\d{1,9}\s*", re.ASCII)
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
        """What Nova claims for it. `resources:` extra specs replace the flavor's own figures."""
        cpu = memory_mb = 0
        for key, value in self.extra_specs.items():
            if (override := _OVERRIDE.fullmatch(key)) and _AMOUNT.fullmatch(value):
                if override[1] == "MEMORY_MB":
                    memory_mb += int(value)
                else:
                    cpu += int(value)
        # Only flavors for bare metal override a figure with 0, and those hosts are not ours.
        return Resources(cpu or self.vcpus, (memory_mb or self.memory_mb) * MIB)

    @property
    def hardware_version(self) -> str:
        ours, cortex = HARDWARE_VERSION_KEYS
        return self.extra_specs.get(ours) or self.extra_specs.get(cortex, "")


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
    """Whether we read this key. Other keys may hold anything, so they are dropped."""
    return (
        is_constraint(extra_spec)
        or extra_spec in {*HARDWARE_VERSION_KEYS, VIDEO_RAM}
        or is_override(extra_spec)
    )


def is_constraint(extra_spec: str) -> bool:
    return extra_spec.startswith((_CAPABILITY, _TRAIT)) or extra_spec == _ACCELERATOR


def is_override(extra_spec: str) -> bool:
    return _OVERRIDE.fullmatch(extra_spec) is not None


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
        hardware_version=flavor.hardware_version,
        hana=_HANA.get(specs.get(HANA_TRAIT, "forbidden").lower()),
    )
