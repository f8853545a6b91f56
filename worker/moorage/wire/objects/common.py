"""The parts that all Kubernetes-shaped objects have."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from moorage.model.ledger.reservation import Condition
from moorage.model.objects import Object
from moorage.model.resources import Amount, Capacity, Resources
from moorage.model.text import rfc3339
from moorage.wire import limits
from moorage.wire.fields import Items, Json, Label, Map, Name, Time, without_empty
from moorage.wire.quantity import CappedQuantity, Quantity, format_quantity, parse_quantity

CORTEX = "cortex.cloud/v1alpha1"
MOORAGE = "moorage.dev/v1alpha1"


def _word(value: Any) -> Any:
    """Convert to a string. YAML reads an unquoted `true` as a boolean, even in a label."""
    return str(value).lower() if isinstance(value, bool) else "" if value is None else value


def _status(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


Word = Annotated[str, BeforeValidator(_word)]
Words = Map[str, Word]
Quantities = Map[str, CappedQuantity]


def _camel(name: str) -> str:
    for word in ("Id", "Uuid", "Mb"):
        if (camel := to_camel(name)).endswith(word):
            return camel.removesuffix(word) + word.upper()
    return camel


class Part(BaseModel):
    """Unknown fields are ignored, and null reads as absent."""

    model_config = ConfigDict(
        alias_generator=_camel, coerce_numbers_to_str=True, frozen=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and None in fields.values():
            return {key: value for key, value in fields.items() if value is not None}
        return fields


class Metadata(Part):
    name: Name
    labels: Words = Field(default_factory=dict)


class Document(Part):
    api_version: str = ""
    kind: str
    metadata: Metadata

    def value(self) -> Object:
        raise NotImplementedError


class NamespacedMetadata(Metadata):
    namespace: Label = ""
    uid: Label = ""


# Most VMs have one of a few sizes, so they share the objects.
_shared_size = lru_cache(maxsize=1_024)(Resources)


@lru_cache(maxsize=256)
def shared_set(names: tuple[str, ...]) -> frozenset[str]:
    """Share equal sets to save memory. Most hosts have the same hundred traits."""
    return frozenset(names)


def id_set(ids: Iterable[str]) -> frozenset[str]:
    """A set that is made from a dict has its final size at once, often half of one that grew."""
    return frozenset(dict.fromkeys(map(sys.intern, ids)))


class ResourceMap(Part):
    model_config = ConfigDict(extra="allow")

    cpu: Quantity | None = None
    memory: Quantity | None = None

    def resources(self) -> Resources:
        return _shared_size(self.cpu or 0, self.memory or 0)

    def others(self) -> tuple[tuple[str, Amount], ...]:
        """Its other resources. A value that is no quantity is no resource, and is left out."""
        if not self.__pydantic_extra__:
            return ()
        found = []
        for name, value in self.__pydantic_extra__.items():
            with suppress(ValueError):
                found.append((str(name)[: limits.NAME_LENGTH], parse_quantity(value)))
        return tuple(sorted(found))


NO_RESOURCES = ResourceMap.model_construct()


class StatusCondition(Part):
    type: str = ""
    status: Annotated[str, BeforeValidator(_status)] = ""
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None


class Status(Part):
    conditions: Items[StatusCondition] = ()

    def condition(self, name: str = "Ready") -> Condition | None:
        for found in self.conditions:
            if found.type == name:
                return Condition(
                    found.status, found.reason, found.message, found.last_transition_time
                )
        return None


def dump_resources(resources: Resources | Capacity) -> Json:
    cpu, memory = resources
    dumped = {} if cpu is None else {"cpu": format_quantity(cpu)}
    if memory is not None:
        dumped["memory"] = format_quantity(memory)
    return dumped


def dump_time(moment: float | None) -> str | None:
    return None if moment is None else rfc3339(moment)


def dump_ready(condition: Condition | None) -> list[Json]:
    if condition is None:
        return []
    status, reason, message, since = condition
    rest = without_empty(reason=reason, message=message, lastTransitionTime=dump_time(since))
    return [{"type": "Ready", "status": status, **rest}]


def document(api_version: str, obj: Object, spec: Json, status: Json | None = None) -> Json:
    metadata = {"name": obj.name}
    dumped = {"apiVersion": api_version, "kind": obj.kind, "metadata": metadata, "spec": spec}
    if status:
        dumped["status"] = status
    return dumped
