"""The resources that Limes sees: RAM, cores and instances of each flavor group."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Annotated, Literal, NamedTuple

import orjson
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from moorage.model.inventory.flavor_group import FlavorGroup, resource_name
from moorage.model.resources import GIB
from moorage.wire.fields import Json

Measure = Literal["ram", "cores", "instances"]
_TITLES: dict[Measure, str] = {"ram": "RAM", "cores": "vCPUs", "instances": "Instances"}


class _Options(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, extra="forbid", frozen=True
    )


class ResourceOptions(_Options):
    handles_commitments: bool = False
    handles_dry_run: bool = True
    has_capacity: bool = True
    has_quota: bool = False


class RamOptions(ResourceOptions):
    ram_unit_gib: Annotated[int, Field(alias="ramUnitGiB", ge=1, le=2**20)] = 1


class GroupOptions(_Options):
    ram: RamOptions = RamOptions()
    cores: ResourceOptions = ResourceOptions()
    instances: ResourceOptions = ResourceOptions()


class Resource(NamedTuple):
    group: FlavorGroup
    measure: Measure
    options: ResourceOptions
    scale: int  # The size of one wire unit: a number of GiB for RAM, and otherwise 1.

    @property
    def takes_commitments(self) -> bool:
        return self.options.handles_commitments and self.measure != "instances"

    @property
    def commitment_type(self) -> str:
        return "memory" if self.measure == "ram" else self.measure

    @property
    def unit(self) -> str:
        if self.measure != "ram":
            return "piece"
        return "GiB" if self.scale == 1 else f"{self.scale} GiB"

    def committed(self, amount: int) -> int:
        """Convert a wire amount to bytes or cores."""
        return amount * self.scale * GIB if self.measure == "ram" else amount


class Catalog:
    def __init__(self, groups: Iterable[FlavorGroup], options: Mapping[str, GroupOptions]) -> None:
        self.resources: dict[str, Resource] = {}
        for group in groups:
            chosen = options.get(group.name) or options.get("*") or GroupOptions()
            for measure in _TITLES:
                scale = chosen.ram.ram_unit_gib if measure == "ram" else 1
                resource = Resource(group, measure, getattr(chosen, measure), scale)
                self.resources[resource_name(group.name, measure)] = resource
        self._described = {name: _described(one) for name, one in self.resources.items()}
        dumped = orjson.dumps(self._described, option=orjson.OPT_SORT_KEYS)
        self.digest = hashlib.sha256(dumped).hexdigest()
        self.version = 0  # The store has the version that belongs to the digest.

    def info(self) -> Json:
        return {
            "version": self.version,
            "resources": self._described,
            "quotaUpdateNeedsProjectMetadata": True,
            "commitmentHandlingNeedsProjectMetadata": True,
        }


def _described(resource: Resource) -> Json:
    least, most = resource.group.ratios
    ratios = {"ramCoreRatioMin": least, "ramCoreRatioMax": most}
    ratios = {"ramCoreRatio": least} if least == most else ratios
    return {
        "displayName": f"{_TITLES[resource.measure]} of hardware version {resource.group.name}",
        "unit": resource.unit,
        "topology": "az-separated",
        "needsResourceDemand": False,
        "hasCapacity": resource.options.has_capacity,
        "hasQuota": resource.options.has_quota,
        "handlesCommitments": resource.takes_commitments,
        "attributes": {name: (mib + 512) // 1024 for name, mib in ratios.items()},
    }
