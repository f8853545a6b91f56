"""ResourceProvider objects."""

from functools import lru_cache
from typing import Annotated, Self

from pydantic import Field, model_validator

from moorage.model.inventory import provider as model
from moorage.wire import limits
from moorage.wire.fields import Count, Few, Json, Label, Map, Name, without_empty
from moorage.wire.objects.common import MOORAGE, Document, Part, document, shared_set

_Unit = Annotated[int, Field(ge=1, le=model.NO_LIMIT)]


class Inventory(Part):
    total: Count
    reserved: Count = 0
    allocation_ratio: float = Field(1.0, ge=0, le=limits.ALLOCATION_RATIO)
    min_unit: _Unit = 1
    max_unit: _Unit = model.NO_LIMIT
    step_size: _Unit = 1


class ResourceProviderSpec(Part):
    host: Label = Field("", description="If absent, a root's name. Sharing providers have none.")
    parent: Label = ""
    traits: Few[Label] = Field(default_factory=list)
    aggregates: Few[Label] = Field(default_factory=list)
    inventories: Map[Name, Inventory] = Field(
        default_factory=dict, max_length=limits.SHORT_LIST_LENGTH
    )
    usages: Map[Name, Annotated[int, Field(ge=0, le=limits.USAGE)]] = Field(
        default_factory=dict, max_length=limits.SHORT_LIST_LENGTH
    )

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.parent and not self.host:
            raise ValueError("a provider with a parent needs a host")
        if stray := [name for name, n in self.usages.items() if n and name not in self.inventories]:
            raise ValueError(f"{stray[0]} is in usages, but not in inventories")
        return self


_shared_inventory = lru_cache(maxsize=1_024)(model.Inventory)


class ResourceProvider(Document):
    spec: ResourceProviderSpec = ResourceProviderSpec()

    def value(self) -> model.Provider:
        name, spec = self.metadata.name, self.spec
        return model.Provider(
            name,
            spec.host or ("" if model.SHARES in spec.traits else name),
            spec.parent,
            shared_set(tuple(spec.traits)),
            shared_set(tuple(spec.aggregates)),
            {key: _shared_inventory(**dict(one)) for key, one in sorted(spec.inventories.items())},
            {key: used for key, used in sorted(spec.usages.items()) if used},
        )


def dump_provider(provider: model.Provider) -> Json:
    spec = without_empty(
        host=provider.host,
        parent=provider.parent,
        traits=sorted(provider.traits),
        aggregates=sorted(provider.aggregates),
        inventories={key: _dump_inventory(one) for key, one in provider.inventories.items()},
        usages=dict(provider.usages),
    )
    return document(MOORAGE, provider, spec)


def _dump_inventory(inventory: model.Inventory) -> Json:
    fields, defaults = Inventory.model_fields, model.Inventory._field_defaults
    return {
        fields[name].alias or name: value
        for name, value in inventory._asdict().items()
        if value != defaults.get(name)
    }
