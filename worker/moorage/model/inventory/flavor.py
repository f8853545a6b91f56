"""Flavors. `model.demand` says what one asks of a host."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from moorage.model.resources import MIB, Resources

Family = Literal["kvm", "vmware"]

# Stock Nova refuses unknown keys under `quota:`, so there is one in a namespace of our own.
HARDWARE_VERSION_KEYS = ("moorage:hw_version", "quota:hw_version")
VIDEO_RAM = "hw_video:ram_max_mb"
HANA_TRAIT = "trait:CUSTOM_HANA_EXCLUSIVE_HOST"
AMOUNT = re.compile(r"\s*\d{1,9}\s*", re.ASCII)
_OVERRIDE = re.compile(r"resources[\w-]{0,64}:(VCPU|PCPU|MEMORY_MB)", re.ASCII)


@dataclass(frozen=True, slots=True)
class Flavor:
    kind: ClassVar[str] = "Flavor"

    name: str
    vcpus: int
    memory_mb: int
    extra_specs: Mapping[str, str] = field(default_factory=dict)
    disk_gb: int = 0  # The root disk.
    ephemeral_gb: int = 0
    swap_mb: int = 0

    @property
    def size(self) -> Resources:
        """The size that it is sold at. `resources:` extra specs replace its own figures."""
        cpu = memory_mb = 0
        for key, value in self.extra_specs.items():
            if (override := _OVERRIDE.fullmatch(key)) and AMOUNT.fullmatch(value):
                if override[1] == "MEMORY_MB":
                    memory_mb += int(value)
                else:
                    cpu += int(value)
        # Commitments and quotas divide by a size, so an override of 0 does not count here.
        return Resources(cpu or self.vcpus, (memory_mb or self.memory_mb) * MIB)

    @property
    def hardware_version(self) -> str:
        ours, cortex = HARDWARE_VERSION_KEYS
        return self.extra_specs.get(ours) or self.extra_specs.get(cortex, "")


def is_override(extra_spec: str) -> bool:
    return _OVERRIDE.fullmatch(extra_spec) is not None
