"""Which extra specs, image properties and hints matter to placement.

The others may hold anything, so requests do not keep their values.
"""

import re
from collections.abc import Mapping
from enum import Enum
from functools import lru_cache

from moorage.model.inventory.capability import concealed
from moorage.model.inventory.flavor import HARDWARE_VERSION_KEYS, VIDEO_RAM

Pairs = tuple[tuple[str, str], ...]

CAPABILITY = "capabilities:"
AGGREGATE = "aggregate_instance_extra_specs:"
TRAIT = "trait:"
ACCELERATOR = "accel:device_profile"
PCI_ALIAS = "pci_passthrough:alias"
GROUP_POLICY = "group_policy"
GROUP_KEY = re.compile(r"(resources|trait)([\w-]{1,64})?:(.*)", re.ASCII)
# A flavor has `hw:` before these, and an image `hw_`.
_NUMA = (
    r"cpu_(policy|thread_policy|dedicated_mask|realtime|realtime_mask)|emulator_threads_policy"
    r"|mem_page_size|numa_nodes|numa_(cpus|mem)\.\d{1,3}|pci_numa_affinity_policy"
)
NUMA_KEY = re.compile(rf"hw[:_]({_NUMA})")
# Nova turns each of these into a trait or a resource, and which one depends on its release.
UNMODELLED_KEY = re.compile(
    rf"{ACCELERATOR}|os[:_]secure_boot|hw[:_](tpm_\w+|mem_encryption(_model)?|pmem|sound_model"
    r"|maxphysaddr_(mode|bits)|ephemeral_encryption(_format)?|virtio_packed_ring"
    r"|firmware_stateless|emulation_architecture)"
)
_GUEST_ONLY = re.compile(
    r"(quota|hw_rng|hw_video|vmware|moorage):.*|hw:(cpu_(max_)?(sockets|cores|threads)|boot_menu"
    r"|watchdog_action|serial_port_count|vif_multiqueue_enabled|pmu|hide_hypervisor_id"
    r"|locked_memory|usb_model|redirected_usb_ports|viommu_model)"
)
_SOLD_BY = frozenset({*HARDWARE_VERSION_KEYS, VIDEO_RAM})

# ImagePropertiesFilter compares these with the host.
IMAGE_HOST_KEYS = ("hw_architecture", "img_hv_type", "hw_vm_mode", "img_hv_requested_version")
# Aggregates and Nova's pre-filters may tell images apart by these.
_IMAGE_KIND = re.compile(
    r"os_(type|distro|require_quiesce)|hw_(\w+_(bus|model|type)|qemu_guest_agent|boot_menu|pmu"
    r"|vif_multiqueue_enabled|watchdog_action|video_ram)|img_(config_drive|hide_hypervisor_id)"
)
_IMAGE_LEGACY_NAMES = {
    "architecture": "hw_architecture",
    "hypervisor_type": "img_hv_type",
    "vm_mode": "hw_vm_mode",
    "hypervisor_version_requires": "img_hv_requested_version",
    "vmware_ostype": "os_distro",
}

SAME_HOST, DIFFERENT_HOST = "same_host", "different_host"
# These are read into other fields of the request, or do not choose hosts.
_OTHER_HINTS = re.compile(r"group|source_host|domain_name|_(nova|cortex)_\w+")
_MAX_NAME_LENGTH = 255


class Use(Enum):
    """What we do with an extra spec."""

    PLACES = "places"
    SELLS = "sells"  # It decides the flavor's group or price.
    UNSCOPED = "unscoped"  # Some of Nova's filters compare it with the host, if they are enabled.
    UNKNOWN = "unknown"
    NONE = "none"


@lru_cache(maxsize=1_000)  # A cloud has few keys, and each request has several of them.
def use_of(key: str) -> Use:
    if key in _SOLD_BY:
        return Use.SELLS
    if (
        key.startswith((CAPABILITY, AGGREGATE))
        or key in {PCI_ALIAS, GROUP_POLICY}
        or any(pattern.fullmatch(key) for pattern in (GROUP_KEY, NUMA_KEY, UNMODELLED_KEY))
    ):
        return Use.PLACES
    if _GUEST_ONLY.fullmatch(key):
        return Use.NONE
    return Use.UNKNOWN if ":" in key else Use.UNSCOPED


def kept_specs(extra_specs: Mapping[str, str | None]) -> dict[str, str]:
    """Of an unknown key only the name stays, so that a warning can give it."""
    kept = {}
    for key, value in extra_specs.items():
        use = use_of(key)
        if use is Use.PLACES or use is Use.SELLS:
            kept[key] = value or ""
        elif use is not Use.NONE and len(key) <= _MAX_NAME_LENGTH:
            kept[key] = concealed(value or "") if use is Use.UNSCOPED else ""
    return kept


def kept_properties(properties: Mapping[str, object]) -> Pairs:
    """Takes Glance's form, and Nova's, in which traits and the NUMA layout are lists."""
    flat: dict[str, object] = {}
    for key, value in properties.items():
        if key == "traits_required" and isinstance(value, list):
            flat.update((f"{TRAIT}{trait}", "required") for trait in value)
        elif key in {"hw_numa_cpus", "hw_numa_mem"} and isinstance(value, list):
            for cell, part in enumerate(value):
                flat[f"{key}.{cell}"] = ",".join(map(str, part)) if isinstance(part, list) else part
        elif (name := _IMAGE_LEGACY_NAMES.get(key, key)) == key or name not in properties:
            flat[name] = value
    return tuple(
        (key, str(value))
        for key, value in sorted(flat.items())
        if isinstance(value, str | int) and _is_image_key(key, value)
    )


def _is_image_key(key: str, value: object) -> bool:
    if key.startswith(TRAIT):
        return value == "required"  # Nova ignores the traits that an image forbids.
    patterns = (NUMA_KEY, UNMODELLED_KEY, _IMAGE_KIND)
    return key in IMAGE_HOST_KEYS or any(pattern.fullmatch(key) for pattern in patterns)


def kept_hints(hints: Mapping[str, object]) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """The VMs of the two hints that we read, and only the names of the others."""
    kept = []
    for name, value in sorted(hints.items()):
        listed = value if isinstance(value, list) else [value]
        if name in {SAME_HOST, DIFFERENT_HOST}:
            if vms := tuple(vm[:_MAX_NAME_LENGTH] for vm in listed if isinstance(vm, str) and vm):
                kept.append((name, vms))
        elif not _OTHER_HINTS.fullmatch(name):
            kept.append((name[:_MAX_NAME_LENGTH], ()))
    return tuple(kept)
