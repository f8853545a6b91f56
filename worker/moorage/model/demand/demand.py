"""All that a flavor and an image ask of a host."""

from collections import Counter
from collections.abc import Iterator, Mapping
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from moorage.model.demand import keys
from moorage.model.demand.groups import RequestGroup, refusal_of, request_groups, unreadable_specs
from moorage.model.demand.guest import DeviceRequest, Guest, Hardware, InvalidGuestError
from moorage.model.demand.keys import Pairs, Use
from moorage.model.inventory.capability import meets
from moorage.model.inventory.flavor import HANA_TRAIT, Family, Flavor
from moorage.model.inventory.provider import (
    CPU_CLASSES,
    DISK_GB,
    MEMORY_MB,
    PCPU,
    SIZE_CLASSES,
    VCPU,
)
from moorage.model.resources import Resources

_VMWARE = "VMware vCenter Server"
_HANA = {"required": True, "forbidden": False}
_SOCKET_AFFINITY = "COMPUTE_SOCKET_PCI_NUMA_AFFINITY"
_ASKS_NOTHING = frozenset({"", "false", "no", "0", "off", "disabled", "optional"})
_MAX_CACHED_KEYS = 32


class Topic(StrEnum):
    """A kind of thing that a request asks for, and that only some pipelines check."""

    AGGREGATES = "aggregates"
    UNSCOPED = "unscoped"
    IMAGE = "image"
    SAME_HOST = keys.SAME_HOST
    DIFFERENT_HOST = keys.DIFFERENT_HOST
    UNKNOWN = "unknown"  # Stock Nova ignores it too.
    UNMODELLED = "unmodelled"


class Ask(NamedTuple):
    topic: Topic
    name: str


class ResourceRequest(NamedTuple):
    """What a VM needs of a host's providers, NUMA cells and PCI devices."""

    groups: tuple[RequestGroup, ...]
    isolate: bool = False  # No two numbered groups may share a provider.
    # For hosts that report their pinned CPUs as VCPU, as all did before Nova 20.
    fallback: tuple[RequestGroup, ...] = ()
    guest: Guest | None = None
    devices: tuple[DeviceRequest, ...] = ()
    refusal: str = ""  # Why Placement would refuse the query.
    # The names of the keys that only providers can answer, and of those that only a topology can.
    provider_keys: tuple[str, ...] = ()
    topology_keys: tuple[str, ...] = ()

    @property
    def totals(self) -> Counter[str]:
        totals: Counter[str] = Counter()
        for group in self.groups:
            totals.update(dict(group.amounts))
        return totals

    @property
    def is_flat(self) -> bool:
        """Whether it only needs some amounts, from any providers."""
        special = self.refusal or self.guest or self.devices
        return not special and len(self.groups) == 1 and not self.groups[0].suffix


class Demand(NamedTuple):
    size: Resources
    resources: ResourceRequest
    capabilities: Mapping[str, str]
    capability_pairs: Pairs
    aggregate_specs: Pairs  # Without their prefix.
    unscoped_specs: Pairs
    required_traits: tuple[str, ...]
    forbidden_traits: tuple[str, ...]  # Those that the host itself must not have.
    uses_devices: bool  # It asks for a class that a child provider may have.
    accelerators: bool
    hardware_version: str
    hana: bool | None  # None if the extra spec is neither `required` nor `forbidden`.
    asks: tuple[Ask, ...]

    @property
    def overhead(self) -> Resources:
        """What Placement counts beyond the size: the CPU of an isolated emulator thread."""
        return Resources(
            max(sum(map(self.resources.totals.__getitem__, CPU_CLASSES)) - self.size.cpu, 0)
        )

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


def demand_of(flavor: Flavor, image: Pairs = (), *, is_bfv: bool = False) -> Demand:
    """`image` has the image's properties."""
    specs = tuple(flavor.extra_specs.items())
    convert = _convert if len(specs) + len(image) > _MAX_CACHED_KEYS else _cached
    disks = flavor.disk_gb, flavor.ephemeral_gb, flavor.swap_mb
    return convert((flavor.vcpus, flavor.memory_mb), disks, specs, image, is_bfv)


def _convert(
    size: tuple[int, int],
    disks: tuple[int, int, int],
    specs: Pairs,
    image: Pairs,
    is_bfv: bool,  # noqa: FBT001
) -> Demand:
    specs = tuple(sorted(specs))
    flavor, asks = Flavor("", *size, dict(specs), *disks), list(_asks(specs, image))
    capabilities = dict(_under(keys.CAPABILITY, specs))
    if capabilities.get("hypervisor_type", "").lower() in {"qemu", "ch"}:
        capabilities["hypervisor_type"] = capabilities["hypervisor_type"].upper()
    traits = _under(keys.TRAIT, specs + image)
    resources = _resource_request(flavor, image, asks, is_bfv=is_bfv)
    totals, nominal = resources.totals, flavor.size
    on_root = any(
        name in SIZE_CLASSES
        for group in resources.groups
        if not group.suffix
        for name, _ in group.amounts
    )
    return Demand(
        size=Resources(
            nominal.cpu if any(map(totals.get, CPU_CLASSES)) else 0,
            nominal.memory if totals[MEMORY_MB] else 0,
        ),
        resources=resources,
        capabilities=capabilities,
        capability_pairs=tuple(capabilities.items()),
        aggregate_specs=_under(keys.AGGREGATE, specs),
        unscoped_specs=tuple(pair for pair in specs if ":" not in pair[0]),
        required_traits=tuple(sorted({name for name, how in traits if how == "required"})),
        forbidden_traits=tuple(name for name, how in traits if how == "forbidden" and on_root),
        uses_devices=not totals.keys() <= {*SIZE_CLASSES, DISK_GB},
        accelerators=keys.ACCELERATOR in flavor.extra_specs,
        hardware_version=flavor.hardware_version,
        hana=_HANA.get(flavor.extra_specs.get(HANA_TRAIT, "forbidden").lower()),
        asks=tuple(asks),
    )


_cached = lru_cache(maxsize=2_048)(_convert)


def _resource_request(
    flavor: Flavor, image: Pairs, asks: list[Ask], *, is_bfv: bool
) -> ResourceRequest:
    specs, hardware = flavor.extra_specs, Hardware(flavor, dict(image))
    guest, devices = None, tuple[DeviceRequest, ...]()
    try:
        guest, devices = hardware.guest(), hardware.devices()
    except InvalidGuestError as invalid:
        asks.append(Ask(Topic.UNMODELLED, f"NUMA and PCI settings that Nova refuses ({invalid})"))
    asks += (Ask(Topic.UNMODELLED, f"this value of {key}") for key in unreadable_specs(flavor))
    required = [name for name, _ in _under(keys.TRAIT, image)]
    if hardware.get("pci_numa_affinity_policy") == "socket":
        required.append(_SOCKET_AFFINITY)
    groups = request_groups(flavor, required, guest, is_bfv=is_bfv)
    has_fallback = guest and hardware.get("cpu_policy") == "dedicated"
    provider_keys = [
        key
        for key in specs
        if (found := keys.GROUP_KEY.fullmatch(key))
        and (found[2] or (found[1] == "resources" and found[3] not in {VCPU, MEMORY_MB, DISK_GB}))
    ]
    amounts = {name for group in groups for name, _ in group.amounts}
    provider_keys += (name for name in (DISK_GB, PCPU) if name in amounts)
    topology_keys = [
        key for key in (*specs, *dict(image)) if guest and keys.NUMA_KEY.fullmatch(key)
    ]
    return ResourceRequest(
        groups,
        specs.get(keys.GROUP_POLICY) == "isolate",
        request_groups(flavor, required, None, is_bfv=is_bfv) if has_fallback else (),
        guest,
        devices,
        refusal_of(groups, specs.get(keys.GROUP_POLICY, "")),
        tuple(provider_keys),
        (*(topology_keys or ["NUMA cells"] * bool(guest)), *[keys.PCI_ALIAS] * bool(devices)),
    )


def _under(prefix: str, pairs: Pairs) -> Pairs:
    return tuple((key[len(prefix) :], value) for key, value in pairs if key.startswith(prefix))


def _asks(specs: Pairs, image: Pairs) -> Iterator[Ask]:
    topics = {Use.UNSCOPED: Topic.UNSCOPED, Use.UNKNOWN: Topic.UNKNOWN}
    for key, _ in specs:
        if key.startswith(keys.AGGREGATE):
            yield Ask(Topic.AGGREGATES, key)
        elif topic := topics.get(keys.use_of(key)):
            yield Ask(topic, key)
    for key, value in specs + image:
        if keys.UNMODELLED_KEY.fullmatch(key) and value.lower() not in _ASKS_NOTHING:
            yield Ask(Topic.UNMODELLED, key)
    # Every pipeline's filter_image_properties reads the hypervisor type.
    yield from (
        Ask(Topic.IMAGE, key)
        for key, _ in image
        if key in keys.IMAGE_HOST_KEYS and key != "img_hv_type"
    )
