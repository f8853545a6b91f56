"""A flavor's figures, and the profile of a hold or a VM record."""

from functools import cached_property, lru_cache
from typing import Any

from pydantic import Field

from moorage.model.demand import profile as model
from moorage.model.demand.keys import Pairs, kept_hints, kept_properties
from moorage.model.inventory.flavor import Flavor
from moorage.wire import limits
from moorage.wire.fields import (
    Count,
    Few,
    Json,
    Label,
    Many,
    Map,
    MemoryMb,
    Text,
    Vcpus,
    without_empty,
)
from moorage.wire.objects.common import Part, Words


class FlavorSpec(Part):
    vcpus: Vcpus
    memory_mb: MemoryMb
    extra_specs: Words = Field(default_factory=dict)
    disk_gb: Count = Field(0, alias="diskGB", description="The root disk.")
    ephemeral_gb: Count = Field(0, alias="ephemeralGB")
    swap_mb: Count = 0

    def flavor(self, name: str) -> Flavor:
        disks = self.disk_gb, self.ephemeral_gb, self.swap_mb
        return Flavor(name, self.vcpus, self.memory_mb, self.extra_specs, *disks)


def dump_flavor_spec(flavor: Flavor) -> Json:
    return without_empty(
        vcpus=flavor.vcpus,
        memoryMB=flavor.memory_mb,
        extraSpecs=dict(flavor.extra_specs),
        diskGB=flavor.disk_gb,
        ephemeralGB=flavor.ephemeral_gb,
        swapMB=flavor.swap_mb,
    )


class ProfileImage(Part):
    id: Label = ""
    disk_format: Label = ""
    properties: Words = Field(default_factory=dict)


class Profile(Part):
    """What the VM was made from."""

    flavor: FlavorSpec
    image: ProfileImage = ProfileImage()
    boot_from_volume: bool = False
    scheduler_hints: Map[str, Many[str]] = Field(default_factory=dict)
    unchecked: Few[Text] = Field(default_factory=list, description="Its other needs, in words.")
    group_policy: Label = ""
    max_server_per_host: int = Field(1, ge=1, le=limits.LIST_LENGTH)

    def value(self, flavor_name: str) -> model.Profile:
        if flavor_name not in self._values:
            self._values[flavor_name] = self._converted(flavor_name)
        return self._values[flavor_name]

    @cached_property  # The quick reader gives all objects with this profile the same instance.
    def _values(self) -> dict[str, model.Profile]:
        return {}

    def _converted(self, flavor_name: str) -> model.Profile:
        flavor, image = self.flavor.flavor(flavor_name), self.image
        return shared_profile(
            model.Profile(
                flavor,
                model.Image(image.id, image.disk_format, kept_properties(image.properties)),
                self.boot_from_volume,
                kept_hints(self.scheduler_hints),
                tuple(self.unchecked),
                self.group_policy,
                self.max_server_per_host,
            )
        )


def shared_profile(profile: model.Profile) -> model.Profile:
    """One object for the many VMs that have the same, which saves most of their memory."""
    flavor = profile.flavor
    key = (
        (flavor.name, flavor.vcpus, flavor.memory_mb, flavor.disk_gb, flavor.ephemeral_gb),
        (flavor.swap_mb, profile.image, profile.is_bfv, profile.hints, profile.unchecked),
        (profile.group_policy, profile.group_limit),
    )
    holder = _holder(key, tuple(flavor.extra_specs.items()))
    if not holder:
        holder.append(profile)
    return holder[0]


@lru_cache(maxsize=8_192)
def _holder(_key: Any, _specs: Pairs) -> list[model.Profile]:
    return []


def dump_profile(profile: model.Profile) -> Json:
    image = profile.image
    return without_empty(
        flavor=dump_flavor_spec(profile.flavor),
        image=any(image)
        and without_empty(
            id=image.id, diskFormat=image.disk_format, properties=dict(image.properties)
        ),
        bootFromVolume=profile.is_bfv,
        schedulerHints={name: list(vms) for name, vms in profile.hints},
        unchecked=list(profile.unchecked),
        groupPolicy=profile.group_policy,
        maxServerPerHost=profile.group_limit > 1 and profile.group_limit,
    )
