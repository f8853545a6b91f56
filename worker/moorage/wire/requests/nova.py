"""The body that Nova's external scheduler hook sends.

These models declare only what placement reads, and so they are also the allow-list: the cell's
passwords and the caller's token are in fields that nothing here names.
"""

from functools import cached_property
from operator import itemgetter
from typing import Any, Generic, NotRequired, TypeVar

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from moorage.model.demand import profile
from moorage.model.demand.profile import EXTRA_RESOURCES
from moorage.model.errors import InvalidInputError
from moorage.model.request import Intent, Request, ServerGroup
from moorage.wire import limits
from moorage.wire.fields import NOVA_DATA, Few, Json, Label, Many, Name, Weights, validated
from moorage.wire.quick_reader import QuickReader
from moorage.wire.requests.common import (
    INTENTS,
    RequestDestination,
    RequestFlavor,
    RequestOptions,
    Strict,
    hints_of,
    image_of,
    misspellings,
    options_of,
)
from moorage.wire.requests.nova_facts import NovaFacts, facts_of

T = TypeVar("T")


class Wrapped(Strict, Generic[T]):
    data: T = Field(alias=NOVA_DATA)


class MaybeWrapped(Strict, Generic[T]):
    data: T | None = Field(None, alias=NOVA_DATA)


class ImageProperties(Strict):
    """Of its other fields, only those that `model.demand.keys` names are kept."""

    model_config = ConfigDict(extra="allow")

    img_hv_type: Any = None
    hypervisor_type: Any = None


class Image(Strict):
    id: Label | None = None
    disk_format: Label | None = None
    properties: MaybeWrapped[ImageProperties] | None = None

    def value(self) -> profile.Image:
        return self._value

    @cached_property
    def _value(self) -> profile.Image:
        properties = _unwrap(self.properties)
        given = properties.model_dump(exclude_unset=True) if properties else {}
        return image_of(self.id, self.disk_format, given)


class PciRequest(Strict):
    alias_name: Label | None = None


class PciRequests(Strict):
    requests: Few[MaybeWrapped[PciRequest]] | None = None


class Hints(Strict):
    """Of its other fields, only `same_host` and `different_host` keep their values."""

    model_config = ConfigDict(extra="allow")

    check_type: Any = Field(None, alias="_nova_check_type")
    resource_group: Any = Field(None, alias="_cortex_resource_group")
    source_host: Any = None
    domain_name: Any = None


_NO_HINTS = Hints.model_construct()


class GroupRules(Strict):
    max_server_per_host: Any = None

    def limit(self) -> int:
        return _count(self.max_server_per_host)


class InstanceGroup(Strict):
    uuid: Label | None = None
    policy: Label | None = None
    members: Many[Label] | None = None
    hosts: Many[Label] | None = None
    rules: GroupRules | None = Field(None, alias="_rules")

    def value(self) -> ServerGroup:
        return ServerGroup(
            id=self.uuid or "",
            policy=self.policy or "",
            members=tuple(self.members or ()),
            hosts=tuple(self.hosts or ()),
            limit=self.rules.limit() if self.rules else 1,
        )


class RequestSpec(Strict):
    instance_uuid: Name
    flavor: Wrapped[RequestFlavor]
    project_id: Label | None = None
    availability_zone: Label | None = None
    num_instances: Any = None
    scheduler_hints: Hints | None = None
    ignore_hosts: Many[Label] | None = None
    force_hosts: Many[Label] | None = None
    force_nodes: Many[Label] | None = None
    image: MaybeWrapped[Image] | None = None
    instance_group: MaybeWrapped[InstanceGroup] | None = None
    requested_destination: MaybeWrapped[RequestDestination] | None = None
    is_bfv: bool | None = None
    requested_resources: Few[Strict] | None = Field(None, description="Only counted.")
    pci_requests: MaybeWrapped[PciRequests] | None = None

    def unchecked(self) -> tuple[str, ...]:
        pci = _unwrap(self.pci_requests)
        devices = filter(None, map(_unwrap, (pci and pci.requests) or ()))
        found = [EXTRA_RESOURCES] * bool(self.requested_resources)
        return (*found, *["the PCI devices of its ports"] * any(not d.alias_name for d in devices))


class Context(Strict):
    request_id: Label | None = None
    global_request_id: Label | None = None
    project_id: Label | None = None


@with_config(ConfigDict(strict=True))
class OfferedHost(TypedDict):
    host: Name
    hypervisor_hostname: NotRequired[str | None]


class NovaRequest(Strict):
    spec: Wrapped[RequestSpec]
    hosts: Many[OfferedHost] | None = None
    weights: Weights | None = None
    context: Context | None = None
    pipeline: Label | None = None
    options: RequestOptions | None = None
    domain: Label | None = None
    nova: NovaFacts | None = None


QUICK_NOVA_BODY = QuickReader(
    NovaRequest,
    (
        *(Wrapped[RequestSpec], RequestSpec, Context, NovaFacts),
        *(Wrapped[RequestFlavor], MaybeWrapped[Image]),
        *(MaybeWrapped[InstanceGroup], InstanceGroup, GroupRules),
        *(MaybeWrapped[RequestDestination], RequestDestination),
        *(MaybeWrapped[PciRequests], PciRequests),
    ),
    shared=(RequestFlavor, Image, Hints, RequestOptions),
    closed=(RequestOptions,),
    foreign=("pod", "machine"),
)


def read_nova_request(fields: Json) -> Request:
    body = validated(NovaRequest, fields)
    return nova_request_of(body, *misspellings(fields.get("options"), RequestOptions, "options."))


def nova_request_of(body: NovaRequest, *warnings: str) -> Request:
    if body.domain not in {None, "", "nova"}:
        raise InvalidInputError("must be 'nova'", "domain")
    spec, context = body.spec.data, body.context or Context()
    hints = spec.scheduler_hints or _NO_HINTS
    group, destination = _unwrap(spec.instance_group), _unwrap(spec.requested_destination)
    image = found.value() if (found := _unwrap(spec.image)) else profile.NO_IMAGE
    offered, check_type = body.hosts or [], _hint(hints.check_type)
    return Request(
        instance=spec.instance_uuid,
        flavor=spec.flavor.data.value(),
        project=spec.project_id or context.project_id or "",
        zone=spec.availability_zone or "",
        intent=_intent(check_type),
        request_id=context.request_id or "",
        group=group.value() if group else None,
        destination=destination.value() if destination else None,
        image_hypervisor_type=image.hypervisor_type,
        image=image,
        is_bfv=bool(spec.is_bfv),
        hints=hints_of(hints.model_extra),
        unchecked=spec.unchecked(),
        source_host=_hint(hints.source_host),
        domain_name=_hint(hints.domain_name),
        resource_group=_hint(hints.resource_group),
        ignore_hosts=tuple(spec.ignore_hosts or ()),
        force_hosts=tuple(spec.force_hosts or ()),
        forced=None if check_type else _forced(spec, offered),
        hosts=tuple(dict.fromkeys(map(itemgetter("host"), offered))),
        weights=body.weights or {},
        pipeline=body.pipeline or "",
        options=options_of(body.options),
        notes=warnings,
        nova=facts_of(body.nova),
        batch_size=_count(spec.num_instances),
    )


def _intent(check_type: str) -> Intent:
    """Any check type that Nova does not use counts as a create."""
    is_novas = check_type != Intent.LIVE_MIGRATION
    return INTENTS.get(check_type, Intent.CREATE) if is_novas else Intent.CREATE


def _count(value: Any) -> int:
    """Anything but a whole number above 0 counts as 1."""
    if isinstance(value, str) and value.isascii() and value.isdigit():
        value = int(value.lstrip("0")[:10] or 0)
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    return min(int(value), limits.LIST_LENGTH) if is_whole and value >= 1 else 1


def _unwrap(wrapped: MaybeWrapped[T] | None) -> T | None:
    return wrapped.data if wrapped else None


def _hint(value: Any) -> str:
    first = value[0] if isinstance(value, list) and value else value
    return first[: limits.TEXT_LENGTH] if isinstance(first, str) else ""


def _forced(spec: RequestSpec, offered: list[OfferedHost]) -> tuple[str, ...] | None:
    hosts, nodes = {host.lower() for host in spec.force_hosts or ()}, set(spec.force_nodes or ())
    if not offered or not (hosts or nodes):
        return None
    chosen: dict[str, str] = {}
    for entry in offered:
        name = entry["host"]
        if (not hosts or name.lower() in hosts) and (
            not nodes or entry.get("hypervisor_hostname") in nodes
        ):
            chosen.setdefault(name.lower(), name)
    return tuple(chosen.values())
