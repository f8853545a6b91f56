"""The short form of a request. It can say all that a typed one holds, so the journal uses it."""

from dataclasses import fields as dataclass_fields
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field

from moorage.model.demand.profile import NO_IMAGE, Image
from moorage.model.domain import NOVA
from moorage.model.errors import InvalidInputError
from moorage.model.nova_facts import NO_FACTS
from moorage.model.request import Intent, Options, Request, ServerGroup
from moorage.model.text import unknown_text
from moorage.wire import limits
from moorage.wire.fields import (
    WHOLE,
    Few,
    Json,
    Label,
    Many,
    Name,
    Text,
    validated,
    without_empty,
)
from moorage.wire.quick_reader import QuickReader
from moorage.wire.requests.common import (
    DEFAULT_OPTIONS,
    INTENTS,
    Notes,
    Offering,
    RequestDestination,
    RequestFlavor,
    RequestOptions,
    Strict,
    dump_offer,
    hints_of,
    image_of,
    misspellings,
    notes_with,
    options_of,
)
from moorage.wire.requests.nova_facts import NovaFacts, dump_facts, facts_of
from moorage.wire.requests.other_domains import dump_needs

POLICIES = ("affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity")
_OPTION_DEFAULTS = {field.name: field.default for field in dataclass_fields(Options)}


class Group(Strict):
    id: Label | None = None
    policy: Label | None = Field(None, description=f"One of {', '.join(POLICIES)}.")
    members: Many[Label] | None = Field(None, description="Besides those that the ledger knows.")
    hosts: Many[Label] | None = Field(None, description="Where they run; looked up if absent.")
    max_server_per_host: Annotated[int, Field(ge=1, le=limits.LIST_LENGTH), WHOLE] | None = None

    def value(self) -> ServerGroup:
        if self.policy and self.policy not in POLICIES:
            raise InvalidInputError(
                unknown_text("policy", self.policy, POLICIES), "group", "policy"
            )
        return ServerGroup(
            id=self.id or "",
            policy=self.policy or "",
            members=tuple(self.members or ()),
            hosts=None if self.hosts is None else tuple(self.hosts),
            limit=self.max_server_per_host or 1,
        )


class RequestImage(Strict):
    id: Label | None = None
    disk_format: Label | None = None
    properties: dict[str, Any] | None = Field(None, description="As Glance lists them.")

    def value(self) -> Image:
        return self._value

    @cached_property
    def _value(self) -> Image:
        return image_of(self.id, self.disk_format, self.properties or {})


class ShortRequest(Offering):
    instance: Name
    flavor: RequestFlavor
    project: Label | None = None
    zone: Label | None = None
    intent: Label | None = Field(None, description=f"One of {', '.join(Intent)}.")
    group: Group | None = None
    pipeline: Label | None = Field(None, description="Inferred from the flavor if absent.")
    options: RequestOptions | None = None
    domain: Literal["nova"] | None = None
    request_id: Label | None = None
    ignore_hosts: Many[Label] | None = None
    force_hosts: Many[Label] | None = Field(None, description="Only these, if the filters agree.")
    forced: Many[Name] | None = Field(None, description="Those of `hosts` that skip the pipeline.")
    destination: RequestDestination | None = None
    image_hypervisor_type: Literal["kvm", "vmware", "baremetal"] | None = None
    image: RequestImage | None = None
    is_bfv: bool | None = Field(None, description="It boots from a volume, so has no root disk.")
    scheduler_hints: dict[str, Any] | None = Field(
        None, description="`same_host` and `different_host` list VMs. Other hints give a warning."
    )
    unchecked: Few[Text] | None = Field(None, description="Its other needs, for the warnings.")
    source_host: Text | None = None
    domain_name: Text | None = None
    resource_group: Text | None = None
    notes: Notes | None = Field(None, description="Repeated in the decision's warnings.")
    nova: NovaFacts | None = None
    num_instances: Annotated[int, Field(ge=1, le=limits.LIST_LENGTH), WHOLE] | None = Field(
        None, description="The size of its batch. Each server still needs a request of its own."
    )


QUICK_SHORT_FORM = QuickReader(
    ShortRequest,
    (Group, RequestDestination, NovaFacts),
    shared=(RequestFlavor, RequestImage, RequestOptions),
    closed=(ShortRequest, RequestFlavor, RequestImage, Group, RequestOptions),
)


def read_short_request(fields: Json) -> Request:
    return short_request_of(
        validated(ShortRequest, fields),
        *misspellings(fields, ShortRequest),
        *misspellings(fields["flavor"], RequestFlavor, "flavor."),
        *misspellings(fields.get("image"), RequestImage, "image."),
        *misspellings(fields.get("group"), Group, "group."),
        *misspellings(fields.get("options"), RequestOptions, "options."),
    )


def short_request_of(body: ShortRequest, *warnings: str) -> Request:
    intent = INTENTS.get(body.intent or "create")
    if intent is None:
        raise InvalidInputError(unknown_text("intent", body.intent or "", INTENTS), "intent")
    hosts, weights = body.offer()
    if body.forced and not set(hosts) >= set(body.forced):
        raise InvalidInputError("must only name hosts that are in `hosts`", "forced")
    image = body.image.value() if body.image else NO_IMAGE
    return Request(
        instance=body.instance,
        flavor=body.flavor.value(),
        project=body.project or "",
        zone=body.zone or "",
        intent=intent,
        request_id=body.request_id or "",
        group=body.group.value() if body.group else None,
        destination=body.destination.value() if body.destination else None,
        image_hypervisor_type=body.image_hypervisor_type or image.hypervisor_type,
        image=image,
        is_bfv=bool(body.is_bfv),
        hints=hints_of(body.scheduler_hints),
        unchecked=tuple(body.unchecked or ()),
        source_host=body.source_host or "",
        domain_name=body.domain_name or "",
        resource_group=body.resource_group or "",
        ignore_hosts=tuple(body.ignore_hosts or ()),
        force_hosts=tuple(body.force_hosts or ()),
        forced=None if body.forced is None else tuple(dict.fromkeys(body.forced)),
        hosts=hosts,
        weights=weights,
        pipeline=body.pipeline or "",
        options=options_of(body.options),
        nova=facts_of(body.nova),
        batch_size=body.num_instances or 1,
        notes=notes_with(body.notes, *warnings),
    )


def dump_request(request: Request) -> Json:
    """In the short form of its domain."""
    flavor, destination = request.flavor, request.destination
    dumped: Json = {"instance": request.instance}
    if request.domain != NOVA.name:
        dumped |= without_empty(domain=request.domain, needs=dump_needs(request.needs))
    dumped |= without_empty(
        flavor=without_empty(
            name=flavor.name,
            vcpus=flavor.vcpus,
            memory_mb=flavor.memory_mb,
            extra_specs=dict(flavor.extra_specs),
            root_gb=flavor.disk_gb,
            ephemeral_gb=flavor.ephemeral_gb,
            swap=flavor.swap_mb,
        ),
        project=request.project,
        zone=request.zone,
        intent=request.stated_intent,
        group=request.group and _dump_group(request.group),
        pipeline=request.pipeline,
        options=request.options is not DEFAULT_OPTIONS and _dump_options(request.options),
        request_id=request.request_id,
        ignore_hosts=list(request.ignore_hosts),
        force_hosts=list(request.force_hosts),
        destination=destination
        and {
            "host": destination.host,
            "aggregates": [",".join(entry) for entry in destination.aggregates],
            "forbidden_aggregates": list(destination.forbidden_aggregates),
        },
        image_hypervisor_type=request.image_hypervisor_type,
        image=any(request.image)
        and without_empty(
            **request.image._asdict() | {"properties": dict(request.image.properties)}
        ),
        is_bfv=request.is_bfv,
        scheduler_hints=request.hints and {name: list(vms) for name, vms in request.hints},
        unchecked=list(request.unchecked),
        source_host=request.source_host,
        domain_name=request.domain_name,
        resource_group=request.resource_group,
        notes=list(request.notes),
        nova=request.nova is not NO_FACTS and dump_facts(request.nova),
        num_instances=request.batch_size > 1 and request.batch_size,
    )
    if request.hosts or request.weights:
        dumped |= dump_offer(request.hosts, request.weights)
    if request.forced is not None:
        dumped["forced"] = list(request.forced)
    return dumped


def _dump_options(options: Options) -> Json:
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, default in _OPTION_DEFAULTS.items()
        if (value := getattr(options, name)) != default
    }


def _dump_group(group: ServerGroup) -> Json:
    return {
        "id": group.id,
        "policy": group.policy if group.policy in POLICIES else None,
        "members": list(group.members),
        "hosts": None if group.hosts is None else list(group.hosts),
        "max_server_per_host": group.limit,
    }
