"""The NUMA cells and the PCI devices that a flavor and an image give a guest."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from moorage.model.demand.keys import GROUP_KEY, PCI_ALIAS, TRAIT
from moorage.model.inventory.flavor import AMOUNT, Flavor
from moorage.model.inventory.provider import PCPU

HYPERTHREADING = "HW_CPU_HYPERTHREADING"
PCI_POLICIES = ("required", "preferred", "legacy", "socket")
MAX_CELLS = 128  # As in Nova.
_PAGE_SIZE = re.compile(r"(\d{1,9})(?:([KMG])i?B)?", re.IGNORECASE)
_CPU_RANGE = re.compile(r"\s*(\^?)\s*(\d{1,5})\s*(?:-\s*(\d{1,5})\s*)?")
_DEVICE = re.compile(r"\s*([^:]+?)\s*:\s*(\d{1,6})\s*")
_MAX_ALIASES = 32


class InvalidGuestError(ValueError):
    """Nova's API would refuse these settings."""


class GuestCell(NamedTuple):
    vcpus: int  # Shared ones.
    pcpus: int
    memory_mb: int


class Guest(NamedTuple):
    cells: tuple[GuestCell, ...]
    cpu_policy: str = "shared"
    thread_policy: str = ""
    page_size: str | int = ""  # KiB, or small, large or any. Empty if it asks for none.
    emulator_thread: bool = False  # It takes one more pinned CPU, in the first cell.

    @property
    def vcpus(self) -> int:
        return sum(cell.vcpus for cell in self.cells)

    @property
    def pcpus(self) -> int:
        return sum(cell.pcpus for cell in self.cells) + self.emulator_thread


class DeviceRequest(NamedTuple):
    alias: str
    devices: int
    numa_policy: str = ""  # Empty leaves it to the alias.


class Hardware:
    """Reads `hw:` extra specs and `hw_` image properties. The flavor's word goes first."""

    def __init__(self, flavor: Flavor, image: Mapping[str, str]) -> None:
        self._flavor, self._image = flavor, image

    def get(self, key: str) -> str:
        return self._flavor.extra_specs.get(f"hw:{key}") or self._image.get(f"hw_{key}", "")

    def guest(self) -> Guest | None:
        """None for a guest without NUMA cells. Raises InvalidGuestError."""
        pinned, page_size, nodes = self._pinned(), self._page_size(), self.get("numa_nodes")
        if not (pinned or page_size or nodes):
            return None
        cells = tuple(
            GuestCell(len(cpus) - (own := len(pinned.intersection(cpus))), own, memory_mb)
            for cpus, memory_mb in self._layout(self._number("numa_nodes") if nodes else 1)
        )
        if not pinned:
            return Guest(cells, page_size=page_size)
        policy = "dedicated" if len(pinned) == self._flavor.vcpus else "mixed"
        isolated = self.get("emulator_threads_policy") == "isolate"
        return Guest(cells, policy, self._thread_policy(), page_size, isolated)

    def devices(self) -> tuple[DeviceRequest, ...]:
        """Raises InvalidGuestError."""
        wanted = self._flavor.extra_specs.get(PCI_ALIAS)
        if not wanted:
            return ()
        policy, parts = self._choice("pci_numa_affinity_policy", *PCI_POLICIES), wanted.split(",")
        found = [match for part in parts if (match := _DEVICE.fullmatch(part))]
        if len(found) != len(parts) or len(parts) > _MAX_ALIASES:
            raise InvalidGuestError(f"{PCI_ALIAS} must list up to {_MAX_ALIASES} of ALIAS:COUNT")
        return tuple(DeviceRequest(one[1], int(one[2]), policy) for one in found if int(one[2]))

    def _pinned(self) -> set[int]:
        every, policy = range(self._flavor.vcpus), self._cpu_policy()
        if policy != "mixed":
            return set(every if policy == "dedicated" else ())
        key = "cpu_dedicated_mask" if self.get("cpu_dedicated_mask") else "cpu_realtime_mask"
        mask = self._image.get(f"hw_{key}") or self.get(key)
        pinned = self._cpus(key, f"0-{every[-1]},{mask}" if mask.lstrip()[:1] == "^" else mask)
        if not pinned:
            raise InvalidGuestError("hw:cpu_policy=mixed needs hw:cpu_dedicated_mask")
        return pinned

    def _cpu_policy(self) -> str:
        for key, value in self._flavor.extra_specs.items():
            found = GROUP_KEY.fullmatch(key)
            if found and (found[1], found[3]) == ("resources", PCPU) and value.strip("0 "):
                return "dedicated"
        return self._choice("cpu_policy", "shared", "dedicated", "mixed")

    def _thread_policy(self) -> str:
        key = f"{TRAIT}{HYPERTHREADING}"
        trait = self._flavor.extra_specs.get(key) or self._image.get(key, "")
        implied = {"required": "require", "forbidden": "isolate"}.get(trait)
        return implied or self._choice("cpu_thread_policy", "prefer", "isolate", "require")

    def _page_size(self) -> str | int:
        size = self._flavor.extra_specs.get("hw:mem_page_size", "")
        if size in {"any", "large"}:  # Only then may the image choose.
            size = self._image.get("hw_mem_page_size") or size
        if size in {"", "small", "large", "any"}:
            return size
        found = _PAGE_SIZE.fullmatch(size)
        if not found or not int(found[1]):
            raise InvalidGuestError("hw:mem_page_size must be small, large, any or a size")
        return int(found[1]) << 10 * "KMG".index((found[2] or "K").upper())

    def _layout(self, nodes: int) -> list[tuple[set[int] | range, int]]:
        vcpus, memory_mb = self._flavor.vcpus, self._flavor.memory_mb
        if not 1 <= nodes <= MAX_CELLS:
            raise InvalidGuestError(f"hw:numa_nodes must be from 1 to {MAX_CELLS}")
        if not self.get("numa_cpus.0") and not self.get("numa_mem.0"):
            if vcpus % nodes or memory_mb % nodes:
                raise InvalidGuestError(f"hw:numa_nodes={nodes} does not divide its size evenly")
            each = vcpus // nodes
            return [(range(n * each, (n + 1) * each), memory_mb // nodes) for n in range(nodes)]
        cpus = [self._cpus(f"numa_cpus.{n}", self.get(f"numa_cpus.{n}")) for n in range(nodes)]
        memory = [self._number(f"numa_mem.{n}") for n in range(nodes)]
        if not sum(map(len, cpus)) == len(set().union(*cpus)) == vcpus or sum(memory) != memory_mb:
            raise InvalidGuestError("hw:numa_cpus and hw:numa_mem do not add up to its size")
        return list(zip(cpus, memory, strict=True))

    def _cpus(self, key: str, text: str) -> set[int]:
        """Reads a list such as 0-3,^2."""
        chosen = left_out = 0  # As bits, so that a long list of wide ranges stays quick.
        for part in filter(str.strip, text.split(",")):
            found = _CPU_RANGE.fullmatch(part)
            if not found or not int(found[2]) <= int(found[3] or found[2]) < self._flavor.vcpus:
                raise InvalidGuestError(f"hw:{key} must list vCPUs of the flavor, as in 0-3,^2")
            bits = (2 << int(found[3] or found[2])) - (1 << int(found[2]))
            chosen, left_out = (chosen, left_out | bits) if found[1] else (chosen | bits, left_out)
        return {cpu for cpu, bit in enumerate(f"{chosen & ~left_out:b}"[::-1]) if bit == "1"}

    def _number(self, key: str) -> int:
        if not AMOUNT.fullmatch(self.get(key)):
            raise InvalidGuestError(f"hw:{key} must be a whole number")
        return int(self.get(key))

    def _choice(self, key: str, *choices: str) -> str:
        if self.get(key) not in {"", *choices}:
            raise InvalidGuestError(f"hw:{key} must be one of {', '.join(choices)}")
        return self.get(key)
